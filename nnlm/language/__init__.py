"""The probability of a text as it is written, under any of the language models."""

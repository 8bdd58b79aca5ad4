"""Text as numbers: the special tokens, the vocabulary, and sentences of its ids."""

"""From raw strings to sentences of tokens."""

"""The steps of the `tokenize` stage."""

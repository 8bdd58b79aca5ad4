"""The steps of `nnlm filter`."""

"""The page of `nnlm explore`: its files, and the questions that it asks of the query API."""

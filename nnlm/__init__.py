"""Counts, language models and word vectors from raw text."""

"""Exact counts of n-grams and co-occurrences."""

"""Word vectors: reduction, export, queries and evaluation."""

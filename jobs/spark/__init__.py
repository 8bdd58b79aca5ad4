"""Spark: starting it, and the few things that stages ask of it."""

"""Launching the training ranks, on this machine or on the executors."""

"""The neural network language model and its training."""

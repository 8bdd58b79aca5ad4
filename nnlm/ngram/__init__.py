"""The n-gram language model: smoothing, ARPA text and scoring."""

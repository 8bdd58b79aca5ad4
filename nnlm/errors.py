"""Failures that are reported as one message, without a traceback."""


class NnlmError(Exception):
    """A failure that would happen again. Its message names the cause and the way out."""


class TransientError(NnlmError):
    """A failure that may pass, such as a lost executor or a busy output. Worth a retry."""

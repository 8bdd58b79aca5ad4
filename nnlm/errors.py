"""Failures that are reported as one message, without a traceback."""


class NnlmError(Exception):
    """A failure that would happen again. Its message names the cause and the way out."""


class TransientError(NnlmError):
    """A failure that may pass, such as a lost executor or a busy output. Worth a retry."""


class MissingPath(NnlmError):
    """A path that names nothing. The caller may know what else the user could have meant."""


class NotArpa(NnlmError):
    """A file of another kind, as against an ARPA file with a fault."""


def error_class(name: str) -> type[NnlmError]:
    """The class of that name here, for an error that another process tells of."""
    return {kind.__name__: kind for kind in (TransientError, MissingPath)}.get(name, NnlmError)

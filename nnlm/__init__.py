"""Counts, language models and word vectors from raw text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nnlm.errors import NnlmError

if TYPE_CHECKING:
    from nnlm.building import build
    from nnlm.queries.run import Run, load
    from nnlm.text.tokenizer import Tokenizer

__all__ = ["NnlmError", "Run", "Tokenizer", "build", "load"]
_HOMES = {
    "build": "nnlm.building",
    "Run": "nnlm.queries.run",
    "load": "nnlm.queries.run",
    "Tokenizer": "nnlm.text.tokenizer",
}


def __getattr__(name: str) -> Any:
    # On first use, so that a command which needs neither Arrow nor numba starts at once.
    if name not in _HOMES:
        raise AttributeError(f"module 'nnlm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

"""The best few of many scores."""

import numpy as np

from nnlm.errors import NnlmError


def highest(scores: np.ndarray, k: int | None) -> np.ndarray:
    """The places of the `k` highest scores, or of all, best first. Of equal ones the first wins."""
    if k is not None and k < 1:
        raise NnlmError(f"k is {k}. Ask for at least one word.")
    if k is None or k >= len(scores):
        return np.argsort(-scores, kind="stable")
    # The k-th best of a few scores is a floor that spares ordering nearly all the others.
    floor = np.partition(scores[: max(k, len(scores) // 32)], -k)[-k]
    places = np.flatnonzero(scores >= floor)
    return places[np.argsort(-scores[places], kind="stable")[:k]]

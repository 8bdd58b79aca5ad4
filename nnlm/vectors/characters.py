"""Ids for characters by their place in a sort order."""

import numpy as np


def rank_characters(words: list[str], counts: np.ndarray) -> dict[str, dict[str, int]]:
    """For each order, the place of each character of `words`, from 1. Ties go by code point."""
    points = np.frombuffer("".join(words).encode("utf-32-le"), "<u4")
    distinct, which = np.unique(points, return_inverse=True)
    totals = np.bincount(which, np.repeat(counts, [len(word) for word in words]))
    orders = {"frequency": distinct[np.argsort(-totals, kind="stable")], "codepoint": distinct}
    return {
        name: {chr(point): place for place, point in enumerate(order.tolist(), 1)}
        for name, order in orders.items()
    }

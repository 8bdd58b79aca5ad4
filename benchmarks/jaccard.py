"""Exact Jaccard similarity of five-character pieces: the reference for near-copies."""

from collections import defaultdict

import numpy as np


def pieces_of(text: str) -> np.ndarray:
    text = "".join(text.split())
    return np.unique([hash(text[at : at + 5]) for at in range(max(len(text) - 4, 1))])


def best_earlier(texts: list[str], least: float = 0.7) -> np.ndarray:
    """Each text's highest similarity to an earlier one. It is exact from `least` upwards.

    Two texts that are so similar share one of the rarest `1 - least` of the pieces of each.
    """
    sets = list(map(pieces_of, texts))
    _, ids, counts = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    best, holders, end = np.zeros(len(texts)), defaultdict(list), 0
    for number, pieces in enumerate(sets):
        own, end = ids[end : end + len(pieces)], end + len(pieces)
        rarest = own[np.argsort(counts[own], kind="stable")[: int((1 - least) * len(own)) + 1]]
        rarest = rarest[counts[rarest] > 1].tolist()
        for other in {other for piece in rarest for other in holders[piece]}:
            if least <= len(pieces) / len(sets[other]) <= 1 / least:
                shared = len(np.intersect1d(pieces, sets[other], assume_unique=True))
                best[number] = max(best[number], shared / (len(own) + len(sets[other]) - shared))
        for piece in rarest:
            holders[piece].append(number)
    return best


def f1_score(found: np.ndarray, right: np.ndarray) -> float:
    return 2 * (found & right).sum() / (found.sum() + right.sum())

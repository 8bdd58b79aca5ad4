"""Finds the n-grams that hold some words, in one file of the table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnlm.counts.postings import Postings


@dataclass(frozen=True)
class NgramRows:
    words: list[np.ndarray]
    counts: np.ndarray
    postings: Postings | None = None

    def indexed(self, vocabulary_size: int) -> Self:
        return replace(self, postings=Postings(self.words, vocabulary_size))

    def holding(self, ids: list[int], least: int = 1) -> np.ndarray:
        """The rows that have these ids one after another, and a count of at least `least`."""
        if not ids:
            return np.flatnonzero(self.counts >= least)
        if self.postings:
            rows = min((self.postings[id_] for id_ in ids), key=len)
        else:
            rows = np.flatnonzero(_hold(self.words, ids))
        rows = rows[self.counts.take(rows) >= least]
        return rows[_hold([column[rows] for column in self.words], ids)] if ids[1:] else rows


def _hold(columns: list[np.ndarray], ids: list[int]) -> np.ndarray:
    holds = np.zeros(len(columns[0]), bool)
    for start in range(len(columns) - len(ids) + 1):
        holds |= np.all([c == id_ for c, id_ in zip(columns[start:], ids, strict=False)], axis=0)
    return holds

"""What the cells of a word-by-context matrix hold before it is reduced.

A context is a document or a neighbouring word. Counts come as a `Block` of whole contexts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnlm.vectors.block import Block
from nnlm.vectors.settings import Weighting

# A share of a small corpus is a handful of occurrences, none of which can be spared.
NEVER_THINNED_BELOW = 200


def keep_probabilities(counts: np.ndarray, share: float) -> np.ndarray:
    """How likely an occurrence of each word is to survive subsampling (Mikolov et al. 2013)."""
    threshold = max(share * counts.sum(), NEVER_THINNED_BELOW)
    return np.sqrt(threshold / np.maximum(counts, threshold))


@dataclass(frozen=True)
class Margins:
    """What weighting needs to know of each word, over all blocks."""

    totals: np.ndarray
    """The sum of its counts."""
    spread: np.ndarray
    """The number of contexts that it occurs in."""

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.zeros(size), np.zeros(size, np.int64))

    @classmethod
    def of(cls, counts: Block, size: int) -> Self:
        words = counts.words.astype(np.intp)
        return cls(np.bincount(words, counts.values, size), np.bincount(words, minlength=size))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.totals + other.totals, self.spread + other.spread)


def weigh(counts: Block, weighting: Weighting, margins: Margins, contexts: int) -> Block:
    """The block under `weighting`, in a matrix that has `contexts` columns in all."""
    if weighting == "count":
        return counts
    if weighting == "tfidf":
        idf = 1 + np.log((1 + contexts) / (1 + margins.spread))
        return replace(counts, values=counts.values * idf[counts.words])
    shares = counts.values / margins.totals[counts.words]
    if weighting == "probability":
        return replace(counts, values=shares)
    expected = np.add.reduceat(counts.values, counts.offsets[:-1]) / margins.totals.sum()
    pmi = np.log(shares / np.repeat(expected, np.diff(counts.offsets)))
    return replace(counts, values=pmi).positive()

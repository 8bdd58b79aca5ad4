"""What the cells of a word-by-context matrix hold before it is reduced.

A context is a document or a neighbouring word. Counts come as a `ColumnBlock` of whole contexts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nnlm.arrays.spans import spread
from nnlm.settings.models import SvdSettings
from nnlm.vectors.column_block import ColumnBlock

# A share of a small corpus is a handful of occurrences, none of which can be spared.
NEVER_THINNED_BELOW = 200
# Among thinned pairs, one that is rarer than chance still says more than one never seen. Adding
# this before the cut at zero keeps such pairs. On unthinned counts it does harm.
THINNED_PMI_SHIFT = 2


def keep_probabilities(counts: np.ndarray, share: float) -> np.ndarray:
    """How likely an occurrence of each word is to survive subsampling (Mikolov et al. 2013)."""
    threshold = max(share * counts.sum(), NEVER_THINNED_BELOW)
    return np.sqrt(threshold / np.maximum(counts, threshold))


@dataclass(frozen=True)
class Margins:
    """What weighting needs to know of each word, over all blocks."""

    totals: np.ndarray
    """The sum of its counts."""
    cells: np.ndarray
    """The number of contexts that it occurs in."""

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(np.zeros(size), np.zeros(size, np.int64))

    @classmethod
    def of(cls, counts: ColumnBlock, size: int) -> Self:
        words = counts.words.astype(np.intp)
        return cls(np.bincount(words, counts.values, size), np.bincount(words, minlength=size))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.totals + other.totals, self.cells + other.cells)


def weigh(counts: ColumnBlock, svd: SvdSettings, margins: Margins, contexts: int) -> ColumnBlock:
    """The block as `svd` weighs it, in a matrix that has `contexts` columns in all."""
    if svd.weighting == "count":
        return counts
    if svd.weighting == "tfidf":
        idf = 1 + np.log((1 + contexts) / (1 + margins.cells))
        return replace(counts, values=counts.values * idf[counts.words])
    shares = counts.values / margins.totals[counts.words]
    if svd.weighting == "probability":
        return replace(counts, values=shares)
    expected = np.add.reduceat(counts.values, counts.offsets[:-1]) / margins.totals.sum()
    pmi = np.log(shares / spread(expected, counts.offsets))
    pmi = pmi.round(12)  # Or a word exactly as likely as chance may come out just above zero.
    return replace(counts, values=pmi + (THINNED_PMI_SHIFT if svd.subsampled else 0)).positive()

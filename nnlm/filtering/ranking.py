"""The best share of a corpus, chosen from histograms so that no process holds every row.

A short text's cost is a noisy measure, and would put it at either end by chance. So each cost is
drawn towards the corpus's mean until texts of every length are spread alike.
"""

from typing import NamedTuple, Self

import numpy as np

# The variance that chance gives to the cost of a text of one byte. For n bytes it is an nth.
CHANCE_VARIANCE = 16.0
LEAST_VARIANCE = 0.02
TELLING_BYTES = 200
LEVELS_PER_BIT = 1000


def moments(verdicts: np.ndarray) -> np.ndarray:
    """Whole numbers, whose sums over any parts of a corpus are the same."""
    cost, size = (verdicts[name].astype(float) for name in ("cost", "size"))
    # Long texts tell more about the corpus than short ones, and doubtful ones very little.
    weight = size / (size + TELLING_BYTES) / (1 + verdicts["penalty"].astype(float)) ** 4
    terms = weight * [np.ones(len(cost)), cost, cost**2, CHANCE_VARIANCE / size]
    return np.rint(terms * 2**16).astype(np.int64).sum(axis=1)


class Scale(NamedTuple):
    mean: float
    variance: float
    """Between the corpus's texts, less what chance adds."""

    @classmethod
    def of(cls, total: np.ndarray) -> Self:
        _, mean, square, chance = (total / max(total[0], 1)).tolist()
        return cls(mean, max(square - mean**2 - chance, LEAST_VARIANCE))

    def levels(self, verdicts: np.ndarray) -> np.ndarray:
        """The adjusted bits, in whole steps. Lower is better."""
        cost, size = (verdicts[name].astype(float) for name in ("cost", "size"))
        trust = np.sqrt(self.variance / (self.variance + CHANCE_VARIANCE / np.maximum(size, 1)))
        adjusted = np.maximum(self.mean + trust * (cost + verdicts["penalty"] - self.mean), 0)
        return np.rint(adjusted * LEVELS_PER_BIT).astype(np.int32)


class Histogram(NamedTuple):
    levels: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, levels: np.ndarray) -> Self:
        return cls(*np.unique(levels, return_counts=True))


def total_counts(histograms: list[Histogram]) -> np.ndarray:
    """By level."""
    total = np.zeros(1 + max(each.levels.max(initial=0) for each in histograms), np.int64)
    for levels, counts in histograms:
        total[levels] += counts
    return total


def cut_off(histograms: list[Histogram], wanted: int) -> tuple[int, list[int]]:
    """The level below which all rows stay, and how many of each part's at that level do."""
    total = total_counts(histograms)
    level = int(np.searchsorted(np.cumsum(total), wanted, "right"))
    tied = [counts[levels == level].sum() for levels, counts in histograms]
    taken = np.minimum(np.cumsum(tied), wanted - total[:level].sum())
    return level, np.diff(taken, prepend=0).tolist()

"""Some whole columns of a sparse word-by-context matrix A."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

MOST_COLUMNS = 1 << 16


@dataclass(frozen=True)
class ColumnBlock:
    contexts: np.ndarray
    """The number in A of each column."""
    offsets: np.ndarray
    """int64; column i has the cells from `offsets[i]` up to `offsets[i + 1]`."""
    words: np.ndarray
    """int32, the row of each cell."""
    values: np.ndarray

    @classmethod
    def of_cells(cls, contexts: np.ndarray, words: np.ndarray, values: np.ndarray) -> Self:
        """From at least one cell, sorted by context."""
        starts = np.append(0, np.flatnonzero(contexts[1:] != contexts[:-1]) + 1)
        offsets = np.append(starts, len(words))
        return cls(contexts[starts], offsets, words, values.astype(np.float64, copy=False))

    def split(self, cells: int) -> Iterator[Self]:
        """Blocks of about `cells` cells each, and of `MOST_COLUMNS` columns at most."""
        cuts = np.searchsorted(self.offsets, np.arange(0, len(self.words), cells))
        ends = [*range(0, len(self.contexts), MOST_COLUMNS), len(self.contexts)]
        for first, end in pairwise(np.union1d(cuts, ends)):
            offsets = self.offsets[first : end + 1]
            inside = slice(offsets[0], offsets[-1])
            yield type(self)(
                self.contexts[first:end],
                offsets - offsets[0],
                self.words[inside],
                self.values[inside],
            )

    def positive(self) -> Self:
        """Without the cells that are zero or less."""
        kept = np.flatnonzero(self.values > 0)
        offsets = np.searchsorted(kept, self.offsets)
        return type(self)(self.contexts, offsets, self.words[kept], self.values[kept])

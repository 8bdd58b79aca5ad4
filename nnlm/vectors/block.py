"""Some whole columns of a sparse word-by-context matrix A, and their products with dense ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from nnlm.compiled import inline, kernel
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow


@dataclass(frozen=True)
class Block:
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
        """Blocks of about `cells` cells each."""
        cuts = np.searchsorted(self.offsets, np.arange(0, len(self.words), cells))
        for first, end in pairwise(np.union1d(cuts, len(self.contexts))):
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

    def project(self, dense: np.ndarray) -> np.ndarray:
        """This block's rows of Aᵀ · dense."""
        product = np.zeros((len(self.contexts), dense.shape[1]), dense.dtype)
        _project(self.offsets, self.words, self.values, dense, product)
        return product

    def add_gram_product(self, dense: np.ndarray, total: np.ndarray) -> None:
        """Add this block's share of A · Aᵀ · dense to `total`."""
        _spread(self.offsets, self.words, self.values, self.project(dense), total)

    def write(self, file: Location, dtype: type[np.floating]) -> None:
        cells = {"words": self.words, "values": self.values.astype(dtype, copy=False)}
        lists = {name: pa.LargeListArray.from_arrays(self.offsets, cells[name]) for name in cells}
        write_arrow(pa.table({"context": self.contexts, **lists}), file)

    @classmethod
    def read(cls, file: Location) -> Self:
        contexts, words, values = (column.chunk(0) for column in read_arrow(file).columns)
        parts = contexts, words.offsets, words.values, values.values
        return cls(*(as_numpy(part) for part in parts))


@inline
def _add_multiple(total: np.ndarray, factor: float, row: np.ndarray) -> None:
    for i in range(len(total)):
        total[i] += factor * row[i]


@kernel
def _project(
    offsets: np.ndarray, words: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    for column in range(len(out)):
        for cell in range(offsets[column], offsets[column + 1]):
            _add_multiple(out[column], values[cell], dense[words[cell]])


@kernel
def _spread(
    offsets: np.ndarray, words: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    for column in range(len(dense)):
        for cell in range(offsets[column], offsets[column + 1]):
            _add_multiple(out[words[cell]], values[cell], dense[column])

"""Some whole columns of a sparse word-by-context matrix A, and their products with dense ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from nnlm.compiled import add_multiple, inline, kernel, prefetch
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow

Cells = tuple[np.ndarray, np.ndarray, np.ndarray]
_AHEAD = 16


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
        _project((self.offsets, self.words, self.values), dense, product)
        return product

    def add_gram_product(self, dense: np.ndarray, total: np.ndarray) -> None:
        """Add this block's share of A · Aᵀ · dense to `total`."""
        _add_gram_product((self.offsets, self.words, self.values), dense, total)

    def write(self, file: Location, dtype: type[np.floating]) -> None:
        cells = {"words": self.words, "values": self.values.astype(dtype, copy=False)}
        lists = {name: pa.LargeListArray.from_arrays(self.offsets, cells[name]) for name in cells}
        write_arrow(pa.table({"context": self.contexts, **lists}), file)

    @classmethod
    def read(cls, file: Location) -> Self:
        contexts, words, values = (column.chunk(0) for column in read_arrow(file).columns)
        parts = contexts, words.offsets, words.values, values.values
        return cls(*(as_numpy(part) for part in parts))


@kernel
def _project(cells: Cells, dense: np.ndarray, out: np.ndarray) -> None:
    for column in range(len(out)):
        _gather(cells, column, dense, out[column])


@kernel
def _add_gram_product(cells: Cells, dense: np.ndarray, total: np.ndarray) -> None:
    offsets, words, values = cells
    row = np.empty(dense.shape[1], dense.dtype)
    for column in range(len(offsets) - 1):
        row[:] = 0
        _gather(cells, column, dense, row)
        for cell in range(np.uint64(offsets[column]), np.uint64(offsets[column + 1])):
            _prefetch_row(total, words, cell)
            add_multiple(total[np.uint32(words[cell])], values[cell], row)


@inline
def _gather(cells: Cells, column: int, dense: np.ndarray, row: np.ndarray) -> None:
    offsets, words, values = cells
    for cell in range(np.uint64(offsets[column]), np.uint64(offsets[column + 1])):
        _prefetch_row(dense, words, cell)
        add_multiple(row, values[cell], dense[np.uint32(words[cell])])


@inline
def _prefetch_row(dense: np.ndarray, words: np.ndarray, cell: int) -> None:
    """The rows lie all over an array that is larger than the processor's cache."""
    later: int = np.minimum(np.int64(cell) + _AHEAD, len(words) - 1)
    start = words[later] * dense.shape[1]
    prefetch(dense, start)
    prefetch(dense, start + dense.shape[1] // 2)
    prefetch(dense, start + dense.shape[1] - 1)

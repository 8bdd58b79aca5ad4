"""A block of A in the form that is stored, and its products with dense matrices.

Its cells go by word. A product then walks through the large array that has a row for each word, and
jumps about only in the small one that has a row for each of the block's contexts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse

from nnlm.arrays.compiled import add_multiple, kernel
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow
from nnlm.vectors.column_block import ColumnBlock


@dataclass(frozen=True)
class StoredColumnBlock:
    contexts: np.ndarray
    """The number in A of each column."""
    words: np.ndarray
    """int32, rising: the row of each cell."""
    columns: np.ndarray
    """uint16, the place in `contexts` of each cell's column."""
    values: np.ndarray

    @classmethod
    def of(cls, block: ColumnBlock, size: int, dtype: type[np.floating]) -> Self:
        """A has `size` rows."""
        parts = block.values.astype(dtype), block.words, block.offsets.astype(np.int32)
        cells = scipy.sparse.csc_array(parts, (size, len(block.contexts))).tocsr().tocoo()
        return cls(block.contexts, cells.row, cells.col.astype(np.uint16), cells.data)

    def project(self, dense: np.ndarray) -> np.ndarray:
        """This block's rows of Aᵀ · dense."""
        product = in_cache_lines(np.zeros((len(self.contexts), dense.shape[1]), dense.dtype))
        _add_rows(product, self.columns, self.values, dense, self.words)
        return product

    def add_gram_product(self, dense: np.ndarray, total: np.ndarray) -> None:
        """Add this block's share of A · Aᵀ · dense to `total`."""
        _add_rows(total, self.words, self.values, self.project(dense), self.columns)

    def write(self, file: Location) -> None:
        lists = {
            name: pa.LargeListArray.from_arrays([0, len(array)], array)
            for name, array in vars(self).items()
        }
        write_arrow(pa.table(lists), file)

    @classmethod
    def read(cls, file: Location) -> Self:
        return cls(*(as_numpy(column.chunk(0).values) for column in read_arrow(file).columns))


def in_cache_lines(array: np.ndarray) -> np.ndarray:
    """A copy on huge pages, which a mapped file is not, whose rows touch the fewest lines."""
    room = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room, offset=-room.ctypes.data % 64)
    copy[:] = array
    return copy


@kernel
def _add_rows(
    total: np.ndarray, to: np.ndarray, factors: np.ndarray, source: np.ndarray, rows: np.ndarray
) -> None:
    for cell in range(np.uint64(len(factors))):
        add_multiple(total[np.uint32(to[cell])], factors[cell], source[np.uint32(rows[cell])])

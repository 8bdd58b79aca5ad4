"""A table of cells as a sparse matrix, in little more memory than the matrix takes."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.arrays.spans import offsets_of
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_parquet

_AHEAD = 24


def read_matrix(
    files: Sequence[Location], names: Sequence[str], shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """`names` are the columns with each cell's row, column and value. No cell comes twice."""
    lengths = np.zeros(shape[0], np.int64)
    for file in files:
        lengths += np.bincount(as_numpy(read_parquet(file, names[:1])[0]), minlength=shape[0])
    offsets = offsets_of(lengths)
    index_type = scipy.sparse.get_index_dtype(maxval=max(offsets[-1], *shape))
    value_type = as_numpy(read_parquet(files[0], names[2:])[0]).dtype
    columns, values = np.empty(offsets[-1], index_type), np.empty(offsets[-1], value_type)
    cursors = offsets[:-1].copy()
    for file in files:
        _place(tuple(map(as_numpy, read_parquet(file, names).columns)), cursors, columns, values)
    matrix = scipy.sparse.csr_array((values, columns, offsets.astype(index_type)), shape)
    matrix.sort_indices()  # Documents that lie in several shards come last.
    return matrix


@kernel
def _place(
    cells: tuple[np.ndarray, ...], cursors: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    rows, own_columns, own_values = cells
    for cell in range(len(rows)):
        later = cursors[rows[min(cell + _AHEAD, len(rows) - 1)]]
        prefetch(columns, later)
        prefetch(values, later)
        at = cursors[rows[cell]]
        columns[at], values[at], cursors[rows[cell]] = own_columns[cell], own_values[cell], at + 1

"""A table of cells as a sparse matrix, in little more memory than the matrix takes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.arrays.spans import offsets_of
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_parquet

# Each holds a whole file's cells.
MOST_THREADS = 8
_AHEAD = 24


def read_matrix(
    files: Sequence[Location], names: Sequence[str], shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    """`names` are the columns with each cell's row, column and value. No cell comes twice."""
    with files[0].open() as source:
        value_type = pq.read_schema(source).field(names[2]).type.to_pandas_dtype()
    threads = min(pa.cpu_count(), MOST_THREADS, len(files))
    groups = [
        files[len(files) * n // threads : len(files) * (n + 1) // threads] for n in range(threads)
    ]

    def count(group: Sequence[Location]) -> np.ndarray:
        lengths = np.zeros(shape[0], np.int64)
        for file in group:
            _count(as_numpy(read_parquet(file, names[:1])[0]), lengths)
        return lengths

    def place(group: Sequence[Location], cursors: np.ndarray) -> None:
        for file in group:
            cells = tuple(map(as_numpy, read_parquet(file, names).columns))
            _place(cells, cursors, columns, values)

    with ThreadPoolExecutor(threads) as pool:
        lengths = np.array(list(pool.map(count, groups)))
        offsets = offsets_of(lengths.sum(axis=0))
        index_type = scipy.sparse.get_index_dtype(maxval=max(offsets[-1], *shape))
        columns, values = np.empty(offsets[-1], index_type), np.empty(offsets[-1], value_type)
        # In each row, a group's cells follow those of the groups before it.
        list(pool.map(place, groups, offsets[:-1] + lengths.cumsum(axis=0) - lengths))
    matrix = scipy.sparse.csr_array((values, columns, offsets.astype(index_type)), shape)
    matrix.sort_indices()  # Documents that lie in several shards come last.
    return matrix


@kernel
def _count(rows: np.ndarray, lengths: np.ndarray) -> None:
    for row in rows:
        lengths[row] += 1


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

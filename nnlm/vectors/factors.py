"""The factors of an SVD as tables."""

import numpy as np
import pyarrow as pa

from nnlm.store.location import Location
from nnlm.store.tables import write_parquet
from nnlm.vectors.formats import PLAIN_FLOATS, as_lists


def write_factor(ids: np.ndarray, rows: np.ndarray, file: Location) -> None:
    """Rows of U or V, with the id of the word or document that each stands for."""
    table = pa.table({"id": ids.astype(np.int64), "vector": as_lists(rows.astype(np.float32))})
    write_parquet(table, file, **PLAIN_FLOATS)


def write_singular_values(values: np.ndarray, file: Location) -> None:
    components = np.arange(len(values), dtype=np.int32)
    write_parquet(pa.table({"component": components, "value": values}), file)

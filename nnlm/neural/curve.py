"""The loss curve of a training, as a table beside the model."""

from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.store.location import Location
from nnlm.store.tables import read_parquet, write_parquet

CURVE_FILE = "loss.parquet"
_SCHEMA = pa.schema(
    {
        "epoch": pa.float64(),
        "tokens": pa.int64(),
        "seconds": pa.float64(),
        "train_loss": pa.float64(),
        "valid_perplexity": pa.float64(),
    }
)


def write_curve(points: list[dict[str, Any]], folder: Location) -> None:
    write_parquet(pa.Table.from_pylist(points, _SCHEMA), folder / CURVE_FILE)


def read_curve(folder: Location) -> dict[str, np.ndarray]:
    """By column, with NaN where nothing was measured."""
    columns = read_parquet(folder / CURVE_FILE).to_pydict()
    return {name: np.array(values, float) for name, values in columns.items()}

"""Reading and writing tables: Parquet for what is published, Arrow files between stages."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nnlm.store.location import Location

ROW_GROUP_ROWS = 1 << 20


def part_name(index: int, suffix: str = "parquet") -> str:
    return f"part-{index:05d}.{suffix}"


def parquet_files(folder: Location) -> list[Location]:
    """Every Parquet file of the table in `folder`, in order."""
    return [folder / name for name in folder.file_sizes() if name.endswith(".parquet")]


def write_parquet(table: pa.Table, file: Location, **options: Any) -> None:
    """`options` go to `pyarrow.parquet.write_table`."""
    with file.create() as sink:
        pq.write_table(table, sink, **{"row_group_size": ROW_GROUP_ROWS, **options})


def read_parquet(file: Location, columns: Sequence[str] | None = None) -> pa.Table:
    with file.open() as source:
        return pq.ParquetFile(source).read(columns, use_threads=False)


def write_arrow(table: pa.Table, file: Location) -> None:
    with file.create() as sink, pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)


def read_arrow(file: Location) -> pa.Table:
    with file.open() as source:
        return pa.ipc.open_file(source).read_all()

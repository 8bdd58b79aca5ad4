"""Reading and writing tables: Parquet for what is published, Arrow files between stages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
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


def write_arrays(arrays: Iterable[np.ndarray], file: Location) -> None:
    """Flat arrays of any lengths."""
    lists = [pa.LargeListArray.from_arrays([0, len(array)], array) for array in arrays]
    write_arrow(pa.table(lists, names=list(map(str, range(len(lists))))), file)


def read_arrays(file: Location) -> list[np.ndarray]:
    return [as_numpy(column.chunk(0).values) for column in read_arrow(file).columns]


def as_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A read-only view of numbers without nulls. `to_numpy` would import pandas, which is slow."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_boolean(column.type):
        return as_numpy(column.cast(pa.uint8())).view(bool)
    kind = np.dtype(column.type.to_pandas_dtype())
    view = np.frombuffer(
        column.buffers()[1] or b"", kind, len(column), column.offset * kind.itemsize
    )
    view.flags.writeable = False
    return view


def table_to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def table_from_blocks(blocks: Iterable[bytes]) -> pa.Table:
    return pa.concat_tables(pa.ipc.open_stream(block).read_all() for block in blocks)


def write_numbers(
    columns: Mapping[str, np.ndarray | pa.Array], file: Location, repeating: Sequence[str] = ()
) -> None:
    """Write a large table of numbers quickly. Only columns given as Arrow arrays may hold nulls.

    `repeating` names the columns of floats that take few values, and so shrink many times.
    """
    fields = [
        pa.field(name, values.type)
        if isinstance(values, pa.Array)
        else pa.field(name, pa.from_numpy_dtype(values.dtype), nullable=False)
        for name, values in columns.items()
    ]
    table = pa.table(list(columns.values()), schema=pa.schema(fields))
    # Packed differences are about as small as zstd makes ids and counts, and several times faster.
    packed = {
        field.name: "DELTA_BINARY_PACKED" for field in fields if pa.types.is_integer(field.type)
    }
    write_parquet(
        table,
        file,
        row_group_size=max(len(table), 1),
        use_dictionary=list(repeating),
        column_encoding=packed,
        compression={name: "zstd" if name in repeating else "none" for name in columns},
        write_statistics=False,
        write_batch_size=1 << 14,
    )

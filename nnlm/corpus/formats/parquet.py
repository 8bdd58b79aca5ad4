"""Parquet: each row is a record, and its number stands for the line."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nnlm.arrays.spans import even_groups
from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import check_expansion, check_record_size
from nnlm.corpus.records import (
    MISSING_FIELD,
    NOT_A_STRING,
    Reading,
    Records,
    Reject,
    UnreadableFile,
    missing_field,
)
from nnlm.corpus.splits import BLOCK_BYTES, InputSplit, corrupt, open_file
from nnlm.store.tables import as_numpy

BATCH_BYTES, MOST_BATCH_ROWS = 4 << 20, 1 << 16


def read(split: InputSplit, reading: Reading) -> Iterator[Records]:
    with open_file(split.file) as stream:
        try:
            metadata = pq.read_metadata(stream)
            schema = {column.path: column for column in metadata.schema}
            names = _text_columns(schema, reading.text_field, metadata.num_rows)
            last_line = 0
            for columns in _in_blocks(_batches(stream, metadata, names, split.file), split.file):
                records = _records(columns, last_line)
                records.fields, last_line = set(schema), records.last_line
                yield records
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise corrupt(error, "Parquet") from None


def _text_columns(schema: dict[str, pq.ColumnSchema], wanted: list[str], rows: int) -> list[str]:
    names = [name for name in wanted if name in schema]
    if not names:
        raise UnreadableFile(MISSING_FIELD, missing_field(wanted, list(schema)), rows)
    for name in names:
        if schema[name].physical_type != "BYTE_ARRAY" or schema[name].max_repetition_level:
            raise UnreadableFile(NOT_A_STRING, f"the column {name!r} does not hold strings", rows)
    return names


def _batches(
    stream: IO[bytes], metadata: pq.FileMetaData, names: list[str], file: SourceFile
) -> Iterator[list[pa.DictionaryArray]]:
    """As dictionaries, so that a long text that many rows repeat is not yet spelled out in each."""
    parquet = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=names, buffer_size=BLOCK_BYTES, pre_buffer=False
    )
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = map(group.column, range(group.num_columns))
        stored = sum(c.total_uncompressed_size for c in chunks if c.path_in_schema in names)
        check_expansion(file.size, stored, file.source)
        rows = min(BATCH_BYTES * group.num_rows // (stored + 1) + 1, MOST_BATCH_ROWS)
        for batch in parquet.iter_batches(rows, [number], names, use_threads=False):
            table = pa.table(batch)
            while any(map(pa.types.is_struct, table.schema.types)):
                table = table.flatten()
            yield [table[name].chunk(0) for name in names]


def _in_blocks(
    batches: Iterator[list[pa.DictionaryArray]], file: SourceFile
) -> Iterator[list[pa.Array]]:
    """The same rows spelled out, about a block of bytes at a time."""
    expanded = 0
    for columns in batches:
        lengths = (pc.binary_length(c.dictionary).take(c.indices).fill_null(0) for c in columns)
        sizes = np.array([as_numpy(length) for length in lengths], np.int64).sum(axis=0)
        expanded += int(sizes.sum())
        check_expansion(file.size, expanded, file.source)
        check_record_size(int(sizes.max(initial=0)), file.source)
        for rows in even_groups(sizes, int(sizes.sum()) // BLOCK_BYTES + 1):
            yield [c[rows.start : rows.stop].dictionary_decode() for c in columns]


def _records(columns: list[pa.Array], lines_before: int) -> Records:
    lines = np.arange(len(columns[0])) + lines_before + 1
    present = np.any([as_numpy(column.is_valid()) for column in columns], axis=0)
    raw, *others = (column.cast(pa.large_binary()).fill_null(b"") for column in columns)
    if others:
        raw = pc.binary_join_element_wise(raw, *others, pa.scalar(b"\n", raw.type))
    raw = raw if present.all() else raw.filter(present)
    records = Records.validated(raw, lines[present], int(lines[-1]))
    records.rejects += [Reject(line, NOT_A_STRING, "null") for line in lines[~present].tolist()]
    return records

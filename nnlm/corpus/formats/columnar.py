"""Parquet and Arrow: each row is a record, and its number stands for the line."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nnlm.arrays.spans import even_groups, offsets_of
from nnlm.corpus.content import Content
from nnlm.corpus.fields import MESSAGE_FIELDS
from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import UNREADABLE_BYTES_PER_RECORD, check_expansion, check_record_size
from nnlm.corpus.records import (
    MISSING_FIELD,
    NOT_A_STRING,
    Reading,
    Records,
    Reject,
    UnreadableFile,
    missing_field,
)
from nnlm.corpus.row_tables import plain_schema, without_views
from nnlm.corpus.splits import BLOCK_BYTES, corrupt, random_access
from nnlm.store.layout import FILTERED_MARK, KEPT
from nnlm.store.tables import as_numpy

BATCH_BYTES, MOST_BATCH_ROWS = 4 << 20, 1 << 16
_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)
_STRINGS = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
)
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_NEWLINE = pa.scalar(b"\n", pa.large_binary())

Path = tuple[str, ...]


class _Leaf(NamedTuple):
    number: int
    """Its place among the leaves of the schema, which are Parquet's columns."""
    path: Path
    holds_strings: bool
    is_in_list: bool


def read_parquet(content: Content, reading: Reading) -> Iterator[Records]:
    with random_access(content.split) as stream:
        try:
            metadata = pq.read_metadata(stream)
            schema = metadata.schema.to_arrow_schema()
            leaves, fields = _text_leaves(schema, reading.field_names, metadata.num_rows)
            columns = [metadata.schema.column(leaf.number).path for leaf in leaves]
            if content.keeps_rows:
                read = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
            else:
                read = columns + [KEPT] * _is_filtered(schema)
            batches = _parquet_batches(stream, metadata, read, columns, content.split.file)
            yield from _records(batches, schema, leaves, fields, content)
        except _FAULTS as error:
            raise corrupt(error, "Parquet") from None


def read_arrow(content: Content, reading: Reading) -> Iterator[Records]:
    """The stream format, which Hugging Face writes, and the file format, or Feather."""
    with random_access(content.split) as stream:
        try:
            is_file = stream.read(6) == b"ARROW1"
            stream.seek(0)
            reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            rows = content.split.file.size // UNREADABLE_BYTES_PER_RECORD
            leaves, fields = _text_leaves(reader.schema, reading.field_names, rows)
            yield from _records(map(_usable, batches), reader.schema, leaves, fields, content)
        except (*_FAULTS, MemoryError) as error:  # A damaged length is allocated unread.
            raise corrupt(error, "Arrow") from None


def _is_filtered(schema: pa.Schema) -> bool:
    return FILTERED_MARK in (schema.metadata or {}) and KEPT in schema.names


def _usable(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow takes a file's offsets on trust."""
    batch.validate(full=True)
    columns = [column.cast(without_views(column.type)) for column in batch.columns]
    return pa.record_batch(columns, batch.schema.names)


def _leaves(
    kind: pa.DataType, path: Path = (), is_in_list: bool = False
) -> Iterator[tuple[Path, bool, bool]]:
    if isinstance(kind, _LISTS):
        yield from _leaves(kind.value_type, path, True)
    elif kind.num_fields:
        for field in map(kind.field, range(kind.num_fields)):
            for leaf_path, is_text, in_list in _leaves(field.type, (*path, field.name), is_in_list):
                yield leaf_path, is_text and pa.types.is_struct(kind), in_list
    elif isinstance(kind, pa.BaseExtensionType):
        yield from ((found, False, False) for found, *_ in _leaves(kind.storage_type, path))
    else:
        yield path, getattr(kind, "value_type", kind) in _STRINGS, is_in_list


def _text_leaves(schema: pa.Schema, wanted: list[str], rows: int) -> tuple[list[_Leaf], set[str]]:
    """Also returns the names of the fields. A list of messages stands for their texts."""
    leaves = [_Leaf(number, *leaf) for number, leaf in enumerate(_leaves(pa.struct(schema)))]
    by_name = {".".join(leaf.path): leaf for leaf in leaves}
    found = {}
    for name in wanted:
        inner = (by_name.get(f"{name}.{field}") for field in MESSAGE_FIELDS)
        if leaf := by_name.get(name) or next(
            (one for one in inner if one and one.is_in_list), None
        ):
            found[name] = leaf
            if not leaf.holds_strings:
                raise UnreadableFile(
                    NOT_A_STRING, f"the column {name!r} does not hold strings", rows
                )
    if not found:
        raise UnreadableFile(MISSING_FIELD, missing_field(wanted, list(by_name)), rows)
    return list(found.values()), {*by_name, *found}


def _parquet_batches(
    stream: IO[bytes],
    metadata: pq.FileMetaData,
    names: list[str],
    texts: list[str],
    file: SourceFile,
) -> Iterator[pa.RecordBatch]:
    """As dictionaries, so that a long text that many rows repeat is not yet spelled out in each."""
    parquet = pq.ParquetFile(
        stream, metadata=metadata, read_dictionary=texts, buffer_size=BLOCK_BYTES, pre_buffer=False
    )
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        chunks = map(group.column, range(group.num_columns))
        stored = sum(c.total_uncompressed_size for c in chunks if c.path_in_schema in names)
        check_expansion(file.size, stored, file.source)
        rows = min(BATCH_BYTES * group.num_rows // (stored + 1) + 1, MOST_BATCH_ROWS)
        yield from parquet.iter_batches(rows, [number], names, use_threads=False)


class _Strings(NamedTuple):
    """A leaf's values in a batch of rows."""

    values: pa.Array
    offsets: np.ndarray
    """Where each row's start. A row with no list has one."""
    present: np.ndarray

    @classmethod
    def of(cls, batch: pa.RecordBatch, path: Path) -> "_Strings":
        values, names = batch.column(path[0]), list(path[1:])
        offsets, present = np.arange(len(batch) + 1), None
        while values.type.num_fields:
            if isinstance(values.type, _LISTS):
                present = values.is_valid() if present is None else present
                lengths = as_numpy(pc.list_value_length(values).fill_null(0))
                values, offsets = values.flatten(), offsets_of(lengths)[offsets]
            else:
                values = pc.struct_field(values, [names.pop(0)])
        if not pa.types.is_dictionary(values.type):
            values = values.cast(pa.large_binary())
        return cls(values, offsets, as_numpy(values.is_valid() if present is None else present))

    def sizes(self) -> np.ndarray:
        is_coded = pa.types.is_dictionary(self.values.type)
        lengths = pc.binary_length(self.values.dictionary if is_coded else self.values)
        lengths = lengths.take(self.values.indices) if is_coded else lengths
        return np.diff(offsets_of(as_numpy(lengths.fill_null(0)))[self.offsets])

    def spelled_out(self, rows: range) -> pa.Array:
        offsets = self.offsets[rows.start : rows.stop + 1]
        values = self.values[offsets[0] : offsets[-1]]
        values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
        values = values.cast(pa.large_binary()).fill_null(b"")
        if (np.diff(offsets) == 1).all():
            return values
        return pc.binary_join(pa.LargeListArray.from_arrays(offsets - offsets[0], values), _NEWLINE)


def _records(
    batches: Iterable[pa.RecordBatch],
    schema: pa.Schema,
    leaves: list[_Leaf],
    fields: set[str],
    content: Content,
) -> Iterator[Records]:
    """About a block of bytes at a time."""
    content.detail = f"column {' and '.join(repr('.'.join(leaf.path)) for leaf in leaves)}"
    expansion, lines_before = content.split.expansion(), 0
    for batch in filter(len, batches):
        columns = [_Strings.of(batch, leaf.path) for leaf in leaves]
        sizes = np.sum([column.sizes() for column in columns], axis=0)
        expansion.add(int(sizes.sum()))
        check_record_size(int(sizes.max()), content.source)
        for rows in even_groups(sizes, int(sizes.sum()) // BLOCK_BYTES + 1):
            lines = np.arange(rows.start, rows.stop) + lines_before + 1
            present = np.any([c.present[rows.start : rows.stop] for c in columns], axis=0)
            raw, *others = (column.spelled_out(rows) for column in columns)
            raw = pc.binary_join_element_wise(raw, *others, _NEWLINE) if others else raw
            piece, wanted = batch[rows.start : rows.stop], np.ones(len(rows), bool)
            if _is_filtered(schema) and not content.keeps_rows:
                wanted = as_numpy(piece[KEPT].fill_null(False))
            present, null = present & wanted, ~present & wanted
            raw = raw if present.all() else raw.filter(present)
            records = Records.validated(raw, lines[present], int(lines[-1]))
            records.rejects += [Reject(n, NOT_A_STRING, "null") for n in lines[null].tolist()]
            records.fields, records.filtered_out = fields, int(np.sum(~wanted))
            if content.keeps_rows:
                records.columns = _columns(piece, plain_schema(schema), records, lines[0])
            yield records
        lines_before += len(batch)


def _columns(rows: pa.RecordBatch, schema: pa.Schema, records: Records, first: int) -> pa.Table:
    table = pa.Table.from_batches([rows.rename_columns(schema.names)]).cast(schema)
    if not records.rejects:
        return table
    return table.take(np.append(records.lines, [reject.line for reject in records.rejects]) - first)

"""Records with all their fields, as tables, and one schema for tables whose columns differ.

A column whose values have no common type holds text: strings as they are, and the rest as JSON.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from nnlm.errors import NnlmError

Row = dict[str, Any]
MOST_COLUMNS, DEEPEST_COLUMN = 2000, 30
_WITH_OFFSETS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def table_of(rows: Sequence[Row]) -> pa.Table:
    names = _not_too_many(dict.fromkeys(chain.from_iterable(rows)))
    return pa.table({_valid(name): _column([row.get(name) for row in rows]) for name in names})


def _not_too_many(names: Iterable[str]) -> list[str]:
    if len(names := list(names)) > MOST_COLUMNS:
        raise NnlmError(
            f"The records have over {MOST_COLUMNS:,} different fields, such as {names[-1][:40]!r}, "
            "which is the limit. Move such keys into an object."
        )
    return names


def _column(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if len(kinds) < 2 or kinds == {int, float}:
            column = pa.array(values)
            if _fits_parquet(column.type):
                return column
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return _as_text(values)


def _fits_parquet(kind: pa.DataType, depth: int = 0) -> bool:
    """An object with very many keys is a map, which would take a column for each."""
    if depth > DEEPEST_COLUMN or (pa.types.is_struct(kind) and not 0 < kind.num_fields <= 200):
        return False
    return all(_fits_parquet(kind.field(at).type, depth + 1) for at in range(kind.num_fields))


def _as_text(values: list[Any]) -> pa.Array:
    def text(value: Any) -> str:
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace")
        is_json = isinstance(value, dict | list | bool | float)
        return _valid(json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value))

    return pa.array([None if value is None else text(value) for value in values], pa.string())


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Spark reads no table with two names that differ in letter case alone."""
    names, seen, distinct = list(names), set(map(str.casefold, taken)), []
    given = set(map(str.casefold, names))
    for own in names:
        name = own
        while name.casefold() in seen or (name != own and name.casefold() in given):
            name = f"input_{name}"
        seen.add(name.casefold())
        distinct.append(name)
    return distinct


def without_views(kind: pa.DataType) -> pa.DataType:
    """Polars writes strings as views, from which Arrow can neither pick rows nor decode."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, without_views(kind.value_type), kind.ordered)
    inner = [f.with_type(without_views(f.type)) for f in map(kind.field, range(kind.num_fields))]
    if pa.types.is_struct(kind):
        return pa.struct(inner)
    if pa.types.is_large_list(kind):
        return pa.large_list(*inner)
    return _WITH_OFFSETS.get(kind, kind)


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """Without the encodings that keep a file's batches from being joined."""

    def plain(kind: pa.DataType) -> pa.DataType:
        return without_views(kind.value_type if pa.types.is_dictionary(kind) else kind)

    return pa.schema(zip(distinct_names(schema.names), map(plain, schema.types), strict=True))


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    kinds: dict[str, dict[pa.DataType, None]] = defaultdict(dict)
    for field in chain.from_iterable(schemas):
        kinds[field.name][field.type] = None
    return pa.schema({name: _common_type(kinds[name]) for name in _not_too_many(kinds)})


def _common_type(kinds: Iterable[pa.DataType]) -> pa.DataType:
    try:
        alone = [pa.schema({"": kind}) for kind in kinds]
        return pa.unify_schemas(alone, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """`schema` is the common one of this table's and others."""

    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name not in names or (values := table[field.name]).null_count == len(table):
            return pa.nulls(len(table), field.type)
        if field.type == pa.string() and values.type not in (pa.string(), pa.large_string()):
            return _as_text(values.to_pylist())
        try:
            return values.cast(field.type)
        except pa.ArrowException as error:
            raise NnlmError(
                f"The column {field.name!r} is {values.type} in one place, and does not fit the "
                f"{field.type} of another ({error}). Give it one type, or filter the files apart."
            ) from None

    names = set(table.column_names)
    return pa.Table.from_arrays(list(map(column, schema)), schema=schema)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    schema = common_schema(table.schema for table in tables)
    return pa.concat_tables(t if t.schema == schema else conform(t, schema) for t in tables)

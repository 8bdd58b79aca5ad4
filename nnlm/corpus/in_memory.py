"""A corpus that a program holds, saved as a file so that Spark's tasks can read it."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from nnlm.corpus.files import COMPRESSIONS, TAR, ZIP
from nnlm.corpus.format_table import FORMATS
from nnlm.corpus.records import missing_field
from nnlm.corpus.row_tables import without_views
from nnlm.errors import NnlmError
from nnlm.store.location import Location

BATCH_ROWS, SAMPLED = 20_000, 100
_EXTENSIONS = (*COMPRESSIONS, ZIP, TAR, *(e for kind in FORMATS.values() for e in kind.extensions))
_STORE = re.compile(r"(file|s3[an]?|gc?s|abfss?|hdfs|viewfs)://")


def as_paths(corpus: Any) -> list[str] | None:
    """None for texts. A list is of paths if half of it is, so that a mistyped one is an error."""
    if isinstance(corpus, str | os.PathLike):
        return [os.fspath(corpus)]
    if not isinstance(corpus, list | tuple | set) or not corpus:
        return None
    sample = list(islice(corpus, SAMPLED))
    return list(map(os.fspath, corpus)) if 2 * sum(map(_is_path, sample)) >= len(sample) else None


def _is_path(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if "://" in item:
        return bool(_STORE.match(item))
    path = os.path.expanduser(item)
    if os.path.exists(path) and item.strip("./"):
        return True
    is_named_like_one = item.lower().endswith(_EXTENSIONS) or item.endswith("/")
    return " " not in item and (is_named_like_one or os.path.isdir(os.path.dirname(path)))


def save_texts(
    corpus: Any, fields: Sequence[str | int], folder: Location
) -> tuple[Location, dict[str, Any]]:
    """The file, and the settings that read it. The same texts give it the same name and time."""
    reading: dict[str, Any] = {"input.format": "parquet"}
    if (table := _as_table(corpus, fields)) is not None:
        batches: Iterable[pa.Table] = [table]
        if fields == ["text"]:  # Or the only column, whatever its name.
            reading["input.text_field"] = table.column_names
    else:
        batches, reading["input.text_field"] = _text_batches(corpus), ["text"]
    with tempfile.TemporaryFile(prefix="nnlm-") as spool:
        writer = None
        for batch in filter(len, batches):
            writer = writer or pq.ParquetWriter(spool, batch.schema)
            writer.write_table(batch, BATCH_ROWS)
        if not writer:
            raise NnlmError("There is no text: the corpus is empty.")
        writer.close()
        spool.seek(0)
        file = folder / f"{hashlib.file_digest(spool, xxhash.xxh3_64).hexdigest()}.parquet"
        if file.info().size != spool.tell():
            spool.seek(0)
            with file.create() as sink:
                shutil.copyfileobj(spool, sink)
    return file, reading


def _as_table(corpus: Any, fields: Sequence[str | int]) -> pa.Table | None:
    """Just the columns with the text."""
    if isinstance(corpus, Mapping):
        names = list(corpus)
    elif hasattr(corpus, "column_names") or hasattr(corpus, "columns"):
        names = list(getattr(corpus, "column_names", None) or corpus.columns)
    else:
        return None
    tops = {str(field).partition(".")[0] for field in fields} | set(map(str, fields))
    wanted = [name for name in names if str(name) in tops]
    if len(names) == 1 and fields == ["text"]:
        wanted = names
    if not wanted:
        raise NnlmError(f"{missing_field(list(map(str, fields)), list(map(str, names)))}.")
    if hasattr(corpus, "toArrow"):  # Spark's data frame.
        corpus = corpus.select(wanted).toArrow()
    return pa.table({str(name): _column(corpus[name]) for name in wanted})


def _text_batches(texts: Any) -> Iterator[pa.Table]:
    if hasattr(texts, "__arrow_c_stream__") or isinstance(texts, pa.Array):
        columns = iter([_column(texts)])
    else:
        items = iter(texts)
        columns = map(_column, iter(lambda: list(islice(items, BATCH_ROWS)), []))
    for column in columns:
        if column.type != pa.large_string():
            raise NnlmError(
                f"The texts must be strings, but are {column.type}. Join tokens with spaces and "
                "set text.tokenizer to whitespace, or put records in a table."
            )
        yield pa.table({"text": column})


def _column(values: Any) -> pa.ChunkedArray:
    """A missing text is an empty one."""
    try:
        if not hasattr(values, "__arrow_c_stream__") and not isinstance(values, pa.Array):
            values = pa.array(values, from_pandas=True)
        column = pa.chunked_array([values] if isinstance(values, pa.Array) else values)
    except (pa.ArrowException, UnicodeError) as error:
        raise NnlmError(f"The texts must be strings: {error}") from None
    column = column.cast(without_views(column.type))
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind in (pa.null(), pa.string(), pa.large_string()):
        return column.cast(pa.large_string()).fill_null("")
    return column

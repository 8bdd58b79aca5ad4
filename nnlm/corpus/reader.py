"""Reading any input file: tell its format, take its records, and remove their markup."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nnlm.corpus.content import Content
from nnlm.corpus.files import SourceFile
from nnlm.corpus.format_table import FORMATS, TEXT_LAYOUTS, Format
from nnlm.corpus.limits import UNREADABLE_BYTES_PER_RECORD
from nnlm.corpus.markup import remove_markup
from nnlm.corpus.records import CORRUPT, TRUNCATED, Reading, Records, Reject, UnreadableFile
from nnlm.corpus.splits import InputSplit, raw_blocks
from nnlm.store.encodings import UTF8, has_ascii_newlines


def split_file(file: SourceFile, reading: Reading, split_bytes: int) -> list[InputSplit]:
    """Without opening it. If its content cannot be split after all, the first split reads it."""
    count = -(-file.size // split_bytes)
    if count < 2 or file.is_packed or not FORMATS[_named_format(file, reading)].splits_at_lines:
        return [InputSplit(file)]
    ends = [file.size * number // count for number in range(count + 1)]
    return [InputSplit(file, start, end) for start, end in pairwise(ends)]


def read_split(
    split: InputSplit, reading: Reading, *, keeps_rows: bool = False
) -> Iterator[Records]:
    """Raises `UnreadableFile` if the texts that it gave must be thrown away, or `NotText`."""
    last_line = rejected = 0
    try:
        for batch in _batches(split, reading, keeps_rows):
            last_line = batch.last_line
            rejected += sum(reject.records for reject in batch.rejects)
            yield batch
    except EOFError:
        cut = Reject(last_line + 1, TRUNCATED, "the data breaks off in this record")
        yield Records.of([], [], last_line + 1, [cut])
    except UnreadableFile as error:
        error.records = max((error.records or _records_in(split, error)) - rejected, 1)
        raise


def _batches(split: InputSplit, reading: Reading, keeps_rows: bool) -> Iterator[Records]:
    keeps_markup = reading.markup == "keep"
    content = Content(split, reading.encoding, keeps_markup)
    kind = _format_of(content, reading)
    can_split = kind.splits_at_lines and has_ascii_newlines(content.encoding or UTF8)
    if split.end is not None and not can_split:
        if split.start:
            return
        content = Content(InputSplit(split.file), content.encoding, keeps_markup)
    content.keeps_rows = keeps_rows
    for batch in _function(kind.reader)(content, reading):
        if keeps_rows and batch.columns is None:
            batch.columns = _text_column(batch, ends_lines=kind is FORMATS["text"])
        encoding = "" if kind.is_binary else (content.encoding or UTF8).upper()
        batch.layout = ", ".join(filter(None, [kind.title, content.detail, encoding]))
        batch.is_one_document = kind.is_running_text and reading.document == "file"
        if not keeps_markup and kind is not FORMATS["html"]:  # What a page shows is text.
            remove_markup(batch, content.source, any_tag=reading.markup == "strip")
        yield batch


def _text_column(batch: Records, *, ends_lines: bool) -> pa.Table:
    """For records that have no other field."""
    if ends_lines:
        unended = pc.binary_slice(batch.texts.view(pa.large_binary()), 0, -1)
        batch.texts = unended.view(pa.large_string())
    texts = [batch.texts.cast(pa.string()), pa.nulls(len(batch.rejects), pa.string())]
    return pa.table({"text": pa.chunked_array(texts)})


def _named_format(file: SourceFile, reading: Reading) -> str:
    return reading.format or file.named_format or "text"


def _format_of(content: Content, reading: Reading) -> Format:
    named = _named_format(content.split.file, reading)
    tried: Iterable[str] = {"jsonl": ["json"], "text": TEXT_LAYOUTS}.get(named, [])
    if named == "text" and not reading.format:
        tried = FORMATS
    kinds = (FORMATS[name] for name in tried)
    return next(
        (k for k in kinds if k.test and _function(k.test)(content, reading)), FORMATS[named]
    )


@cache
def _function(name: str) -> Callable[[Content, Reading], Any]:
    return resolve_name(f"nnlm.corpus.formats.{name}")


def _records_in(split: InputSplit, error: UnreadableFile) -> int:
    """What an unreadable split weighs in the error budget: its lines, if they can be counted."""
    if error.reason == CORRUPT or split.member:
        return split.file.size // UNREADABLE_BYTES_PER_RECORD
    newlines = returns = 0
    with suppress(EOFError, UnreadableFile):
        for block in raw_blocks(split):
            newlines, returns = newlines + block.count(b"\n"), returns + block.count(b"\r")
    return max(newlines, returns)

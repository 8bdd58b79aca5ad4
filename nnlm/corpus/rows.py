"""One task's way from files to chunks of rows: every record with its fields, the damaged ones too.

A chunk is an Arrow file of the columns of `PLACE`, and then the input's own behind `OWN`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.corpus.archives import files_in
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.reader import read_split
from nnlm.corpus.records import (
    CUT_ARCHIVE,
    NOT_A_STRING,
    NotText,
    Reading,
    Records,
    Reject,
    UnreadableFile,
)
from nnlm.corpus.row_tables import joined
from nnlm.corpus.splits import InputSplit
from nnlm.corpus.tally import EXAMPLES, Tally
from nnlm.store.location import Location
from nnlm.store.tables import write_arrow

PLACE = pa.schema({"source": "string", "line": "int64", "damage": "string", "text": "large_string"})
"""`text` is null where it is just what the input's column of text holds."""
OWN = "own:"
# What a row takes in memory beside its data, on its way to a verdict and a sketch.
ROW_BYTES = 120


class Chunk(NamedTuple):
    file: Location
    rows: int
    size: int
    schema: pa.Schema
    """Of the input's columns."""
    lines_before: int = 0


@dataclass
class ReadRows:
    chunks: list[Chunk] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    lines: int = 0
    """How many the last split had."""
    lost: int = 0
    """The records of the files, or ends of files, for each of which a single row stands."""
    examples: list[tuple[str, Reject]] = field(default_factory=list)


def own_columns(chunk: pa.Table) -> pa.Table:
    own = chunk.drop_columns(PLACE.names)
    return own.rename_columns([name.removeprefix(OWN) for name in own.column_names])


def texts_of(chunk: pa.Table, reading: Reading) -> pa.Array:
    """What is to be scored, which for a damaged record is empty."""
    texts, own = chunk["text"], _text_column(chunk, reading)
    if own is not None:
        texts = own if texts.null_count == len(texts) else pc.coalesce(texts, own)
    return texts.combine_chunks()


def _text_column(chunk: pa.Table, reading: Reading) -> pa.ChunkedArray | None:
    for name in (OWN + reading.field_names[0], OWN + "text"):
        if name in chunk.column_names and chunk[name].type in (pa.string(), pa.large_string()):
            return chunk[name].cast(pa.large_string())
    return None


class RowReader:
    def __init__(self, reading: Reading, folder: Location, chunk_bytes: int) -> None:
        self._reading, self._chunk_bytes, self.result = reading, chunk_bytes, ReadRows()
        self._files = (folder / f"{number}.arrow" for number in count())
        self._held: list[pa.Table] = []
        self._held_bytes = 0

    def read(self, splits: list[InputSplit]) -> ReadRows:
        for split in splits:
            try:
                for each in files_in(split, self.result.tally.skipped):
                    self._read_file(each)
            except EOFError:
                self._give_up(split.file.source, CUT_ARCHIVE)
        self._write()
        return self.result

    def _read_file(self, split: InputSplit) -> None:
        result, source, tally = self.result, split.file.source, Tally()
        earlier, chunks = len(self._held), len(result.chunks)
        try:
            batches = tally.watch(split, read_split(split, self._reading, keeps_rows=True))
            for batch in _whole_documents(batches, source):
                if self._held_bytes > self._chunk_bytes:
                    if earlier:  # Apart from this file's rows, which may yet have to go.
                        self._write(earlier)
                        earlier, chunks = 0, len(result.chunks)
                    if self._held_bytes > self._chunk_bytes:
                        self._write()
                self._hold(source, batch, tally)
                result.lines = batch.last_line
            result.tally.add(tally)
        except (NotText, UnreadableFile) as error:
            del self._held[earlier:], result.chunks[chunks:]
            if isinstance(error, NotText):
                result.tally.skipped[source] = "not text"
            else:
                result.lines = error.reject.records
                self._give_up(source, error.reject)

    def _give_up(self, source: str, reject: Reject) -> None:
        self.result.lost += reject.records == 1  # `_hold` counts a larger number.
        self._hold(source, Records.of([], [], 1, [reject]), self.result.tally)

    def _hold(self, source: str, batch: Records, tally: Tally) -> None:
        damage = [None if _is_null(reject) else reject.reason for reject in batch.rejects]
        tally.kept += len(batch.texts) + damage.count(None)
        for reject in (reject for reject in batch.rejects if not _is_null(reject)):
            tally.set_aside(source, reject)
            self.result.lost += reject.records * (reject.records > 1)
            if len(self.result.examples) < EXAMPLES:
                self.result.examples.append((source, reject))
        lines = np.array([reject.line for reject in batch.rejects], np.int64)
        if not len(lines := np.concatenate([batch.lines, lines])):
            return
        place = [
            pa.repeat(pa.scalar(source), len(lines)),
            lines,
            pa.chunked_array([pa.nulls(len(batch.texts), "string"), pa.array(damage, "string")]),
            pa.chunked_array([batch.texts, pa.array([""] * len(damage), pa.large_string())]),
        ]
        own = pa.table({}) if batch.columns is None else batch.columns
        names = [*PLACE.names, *(OWN + name for name in own.column_names)]
        table = pa.table([*place, *own.columns], names)
        self._held.append(table.take(np.argsort(lines, kind="stable")) if damage else table)
        self._held_bytes += _weight(table)

    def _write(self, tables: int | None = None) -> None:
        taken, self._held = self._held[:tables], self._held[tables or len(self._held) :]
        self._held_bytes = sum(map(_weight, self._held))
        if not taken:
            return
        chunk, file = joined(taken), next(self._files)
        size = _weight(chunk)
        if (own := _text_column(chunk, self._reading)) is not None:
            texts = pa.nulls(len(chunk), pa.large_string())
            if not own.equals(chunk["text"]):
                is_same = pc.equal(own, chunk["text"]).fill_null(False)
                texts = pc.if_else(is_same, texts, chunk["text"])
            chunk = chunk.set_column(PLACE.get_field_index("text"), "text", texts)
        write_arrow(chunk.combine_chunks() if len(taken) > 100 else chunk, file)
        self.result.chunks.append(Chunk(file, len(chunk), size, own_columns(chunk).schema))


def _weight(table: pa.Table) -> int:
    return max(table["text"].nbytes, own_columns(table).nbytes) + ROW_BYTES * len(table)


def _is_null(reject: Reject) -> bool:
    """To a filter, that is an empty text like any other."""
    is_null = all(field.endswith("null") for field in reject.detail.split(", "))
    return reject.reason == NOT_A_STRING and is_null


def _whole_documents(batches: Iterator[Records], source: str) -> Iterator[Records]:
    """A file that is one document is one row, beside those of its damaged lines."""
    lines, size, rejects = list[str](), 0, list[Reject]()
    for batch in batches:
        if not batch.is_one_document:
            yield batch
            continue
        lines += batch.texts.to_pylist()
        rejects += batch.rejects
        check_record_size(size := size + batch.texts.nbytes, source)
    if lines or rejects:
        text = "\n".join(lines)
        whole = Records.of([text.encode()], [1], 1, rejects)
        whole.columns = pa.table({"text": [text, *[None] * len(rejects)]})
        yield whole

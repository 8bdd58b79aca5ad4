"""The tasks that read pieces of files and cut them into parts.

A file that cannot be split, such as a large `.gz`, is read by one task, which spills its records.
A second round of tasks cuts the spills, so the slow step still has every core.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nnlm.corpus.cutting import Chunk, cut_chunks
from nnlm.corpus.manifest import PartInfo, Segment
from nnlm.corpus.pieces import Piece
from nnlm.corpus.reader import is_one_document, read_piece
from nnlm.corpus.records import NotText, Reading, Records, Reject, UnreadableFile
from nnlm.corpus.tally import Tally
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow
from nnlm.text.rules import TextRules
from nnlm.text.tokenizer import tokenizer_for

# A range of bytes is cut where it is read, though as UTF-8 it may be this much larger.
GROWTH = 2
REJECTS_PER_FILE = 100_000


class Orders(NamedTuple):
    """What every task of the stage is told."""

    reading: Reading
    rules: TextRules
    root: Location
    """The folder from which all paths are given."""
    scratch: Location
    piece_bytes: int


class Spill(NamedTuple):
    segment: Segment
    file: Location
    prefix: str


@dataclass
class Yield:
    """What a task made."""

    parts: list[PartInfo] = field(default_factory=list)
    spills: list[Spill] = field(default_factory=list)
    reject_paths: list[str] = field(default_factory=list)
    line_counts: list[tuple[str, int, int]] = field(default_factory=list)
    """The source, start and number of lines of each piece."""
    tally: Tally = field(default_factory=Tally)


def cut_pieces(orders: Orders, task: tuple[str, list[Piece]]) -> Yield:
    prefix, pieces = task
    cutter = _Cutter(orders, prefix)
    for piece in pieces:
        cutter.read(piece)
    return cutter.finish()


def cut_spill(orders: Orders, spill: Spill) -> Yield:
    table = read_arrow(spill.file)
    cutter = _Cutter(orders, spill.prefix)
    cutter.chunks.append(Chunk(spill.segment, table["text"].chunks, as_numpy(table["line"])))
    return cutter.finish()


class _Cutter:
    def __init__(self, orders: Orders, prefix: str) -> None:
        self.orders, self.prefix = orders, prefix
        self.made = Yield()
        self.chunks: list[Chunk] = []
        self._chunk_bytes = 0
        self._rejects: list[dict[str, object]] = []

    def read(self, piece: Piece) -> None:
        file = piece.file
        segment = Segment(file.source, piece.start, 0, is_one_document(file, self.orders.reading))
        spills_before, last_line = len(self.made.spills), 0
        try:
            last_line = self._take_in(piece, segment)
        except NotText:
            self.made.tally.binary_files.add(file.source)
            del self.made.spills[spills_before:]
        except UnreadableFile as error:
            self._set_aside(segment, error.reject)
            del self.made.spills[spills_before:]
            last_line = error.reject.records
        self.made.line_counts.append((file.source, piece.start, last_line))
        if self._chunk_bytes > self.orders.piece_bytes:
            self._cut()

    def _take_in(self, piece: Piece, segment: Segment) -> int:
        """Keep the piece's records as a chunk, or spill them all. Returns its last line."""
        held: list[Records] = []
        held_bytes = last_line = 0
        most_bytes = self.orders.piece_bytes * (1 if piece.end is None else GROWTH)
        has_spilled = False
        for batch in read_piece(piece, self.orders.reading):
            if held_bytes > most_bytes:
                self._spill(_chunk(segment, held))
                held, held_bytes, has_spilled = [], 0, True
            held.append(batch)
            held_bytes, last_line = held_bytes + batch.texts.nbytes, batch.last_line
            self.made.tally.fields |= batch.fields
            for reject in batch.rejects:
                self._set_aside(segment, reject)
        if has_spilled:
            self._spill(_chunk(segment, held))
        elif held:
            self.chunks.append(_chunk(segment, held))
            self._chunk_bytes += held_bytes
        return last_line

    def finish(self) -> Yield:
        self._cut()
        self._write_rejects()
        return self.made

    def _spill(self, chunk: Chunk) -> None:
        self._cut()  # No part may hold files from both sides of this one, or the order is lost.
        prefix = f"{self.prefix}-s{len(self.made.spills)}"
        file = self.orders.scratch / f"{prefix}.arrow"
        write_arrow(pa.table({"text": pa.chunked_array(chunk.texts), "line": chunk.lines}), file)
        self.made.spills.append(Spill(chunk.segment, file, prefix))

    def _cut(self) -> None:
        if not self.chunks:
            return
        cut = cut_chunks(self.chunks, tokenizer_for(self.orders.rules))
        self.chunks, self._chunk_bytes = [], 0
        self.made.tally.add(cut.tally)
        for segment, reject in cut.rejects:
            self._set_aside(segment, reject)
        path = f"{self.prefix}-part{len(self.made.parts)}.arrow"
        cut.part.write(self.orders.root / path)
        self.made.parts.append(PartInfo.of(cut.part, path, cut.segments))

    def _set_aside(self, segment: Segment, reject: Reject) -> None:
        self.made.tally.dropped[reject.reason] += reject.records
        where = {"source": segment.source, "piece_start": segment.piece_start}
        self._rejects.append(where | reject._asdict())
        if len(self._rejects) == REJECTS_PER_FILE:
            self._write_rejects()

    def _write_rejects(self) -> None:
        if self._rejects:
            path = f"{self.prefix}-rejects{len(self.made.reject_paths)}.arrow"
            write_arrow(pa.Table.from_pylist(self._rejects), self.orders.root / path)
            self.made.reject_paths.append(path)
            self._rejects = []


def _chunk(segment: Segment, batches: list[Records]) -> Chunk:
    lines = np.concatenate([batch.lines for batch in batches])
    return Chunk(segment, [batch.texts for batch in batches], lines)

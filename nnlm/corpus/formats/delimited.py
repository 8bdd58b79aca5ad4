"""CSV and TSV with a header row, which may stand below a title."""

import csv
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple, Self

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.lines import numbered, peek, read_line_batches
from nnlm.corpus.pieces import BLOCK_BYTES, Piece
from nnlm.corpus.records import Reading, Records, Reject, UnreadableFile, missing_field

DELIMITERS = ",\t;|"
NO_DELIMITER = "\x1f"  # In a file of one column, a comma is part of the text.
HEADER_LINES = 20


class _Header(NamedTuple):
    line: int
    delimiter: str
    width: int
    columns: dict[str, int]


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    first, batches = peek(read_line_batches(piece, reading.encoding))
    if not first:
        return
    header = _find_header(first, reading.text_field)
    picker = FieldPicker(piece.file.source, reading.text_field)
    lines = _Lines(batches)
    for line, row in _rows(lines, header.delimiter):
        cells = [] if isinstance(row, csv.Error) else row
        if isinstance(row, csv.Error):
            picker.rejects.append(Reject(line, "broken row", str(row)))
        elif line <= header.line or not any(cells):
            continue
        elif any(cells[header.width :]) or len(cells) <= min(header.columns.values()):
            detail = f"{len(cells)} cells, but the header has {header.width}"
            picker.rejects.append(Reject(line, "broken row", detail))
        else:
            picker.add(line, {k: cells[at] for k, at in header.columns.items() if at < len(cells)})
        if picker.characters > BLOCK_BYTES:
            yield picker.take(line)
    picker.rejects += lines.rejects
    yield picker.take(lines.last_line)


def _find_header(batch: Records, wanted: list[str]) -> _Header:
    widest: list[str] = []
    for line, text in list(numbered(batch))[:HEADER_LINES]:
        splits = {mark: next(csv.reader([text], delimiter=mark), []) for mark in DELIMITERS}
        for delimiter, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            names = [cell.strip().strip('"') for cell in cells]
            folded = [name.casefold() for name in names]
            columns = {
                name: names.index(name) if name in names else folded.index(name.casefold())
                for name in wanted
                if name.casefold() in folded
            }
            if columns:
                return _Header(
                    line, delimiter if len(cells) > 1 else NO_DELIMITER, len(cells), columns
                )
            widest = names if len(widest) < 2 and len(names) > len(widest) else widest
    raise UnreadableFile("missing field", missing_field(wanted, widest))


class _Lines:
    """Feeds the parser, and takes back the lines that a stray quote made it swallow."""

    def __init__(self, batches: Iterator[Records]) -> None:
        self._batches = batches
        self._waiting: deque[tuple[int, str]] = deque()
        self.taken: list[tuple[int, str]] = []
        self.rejects: list[Reject] = []
        self.last_line = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while not self._waiting:
            batch = next(self._batches)
            self._waiting.extend(numbered(batch))
            self.rejects += batch.rejects
            self.last_line = batch.last_line
        self.taken.append(self._waiting.popleft())
        return self.taken[-1][1]

    def take_back_all_but_first(self) -> None:
        self._waiting.extendleft(reversed(self.taken[1:]))


def _rows(lines: _Lines, delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    parser = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    while True:
        lines.taken.clear()
        row: list[str] | csv.Error
        try:
            row = next(parser)
        except StopIteration:
            return
        except csv.Error as error:
            lines.take_back_all_but_first()
            # Tab-separated files are often written with no quoting at all.
            row = lines.taken[0][1].rstrip("\n").split("\t") if delimiter == "\t" else error
        yield lines.taken[0][0], row

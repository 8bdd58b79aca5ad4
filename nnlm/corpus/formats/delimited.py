"""CSV and TSV with a header row, which may stand below a title."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.lines import line_lists
from nnlm.corpus.records import (
    MISSING_FIELD,
    Reading,
    Records,
    Reject,
    UnreadableFile,
    missing_field,
)
from nnlm.corpus.splits import BLOCK_BYTES, InputSplit

DELIMITERS = ",\t;|"
NO_DELIMITER = "\x1f"  # In a file of one column, a comma is part of the text.
HEADER_LINES = 50
BROKEN_ROW = "broken row"


class _Header(NamedTuple):
    last_line: int
    delimiter: str
    cells: list[str]
    columns: list[int]
    """Of the wanted fields that it has."""
    fields: set[str]


def read(split: InputSplit, reading: Reading) -> Iterator[Records]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    blocks = line_lists(split, reading.encoding)
    first = next(blocks, [])
    if not any(map(str.strip, first)):
        return
    header = _find_header([f"{text}\n" for text in first[:HEADER_LINES]], reading.text_field)
    lines = islice(chain(first, chain.from_iterable(blocks)), header.last_line, None)
    picker, last_line = FieldPicker(split.file.source, reading.text_field), header.last_line
    try:
        for row, line_count in _rows(lines, header):
            _add_row(picker, header, row, last_line + 1)
            last_line += line_count
            if picker.size + 100 * len(picker.rejects) > BLOCK_BYTES:
                yield picker.take(last_line, header.fields)
    except EOFError:
        yield picker.take(last_line, header.fields)
        raise
    yield picker.take(last_line, header.fields)


def _add_row(picker: FieldPicker, header: _Header, row: list[str] | csv.Error, line: int) -> None:
    if isinstance(row, csv.Error):
        picker.rejects.append(Reject(line, BROKEN_ROW, f"a stray quote: {row}"))
    elif _is_blank(row) or (row[1:] == header.cells[1:] and _name(row[0]) == header.cells[0]):
        return  # Files that were joined repeat their header.
    elif len(row) <= min(header.columns) or not _is_blank(row[len(header.cells) :]):
        detail = f"{len(row)} cells, but the header has {len(header.cells)}"
        picker.rejects.append(Reject(line, BROKEN_ROW, detail))
    else:
        picker.add_text(line, "\n".join([row[at] for at in header.columns if at < len(row)]))


def _is_blank(cells: list[str]) -> bool:
    return not any(map(_name, cells))


def _name(cell: str) -> str:
    return cell.strip(' \t"\0\x1a\xa0\u3000\ufeff')


def _find_header(lines: list[str], wanted: list[str]) -> _Header:
    """The first row that names a wanted field, cut at the delimiter that gives the most cells."""
    rows = []
    for delimiter in DELIMITERS:
        parser = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in parser:
            rows.append((parser.line_num, delimiter, list(map(_name, cells))))
    rows.sort(key=lambda row: (row[0], -len(row[2])))
    full_widths = set()
    for line, delimiter, names in rows:
        found = {name: at for name in wanted if (at := _column(names, name)) is not None}
        if found and (delimiter, len(names)) in full_widths:
            break  # The table began above, and this is a cell, as in a column of message types.
        if found:
            delimiter = delimiter if len(names) > 1 else NO_DELIMITER
            return _Header(line, delimiter, names, list(found.values()), {*names, *found})
        if _may_be_header(names):
            full_widths.add((delimiter, len(names)))
    likely = next((names for _, _, names in rows if sum(map(bool, names)) > 1), rows[0][2])
    raise UnreadableFile(MISSING_FIELD, missing_field(wanted, likely))


def _may_be_header(cells: list[str]) -> bool:
    """Titles leave cells empty, or hold dates and numbers."""
    return len(cells) > 1 and all(cell and not re.search(r"\d\d", cell) for cell in cells[1:])


def _column(names: list[str], wanted: str) -> int | None:
    exact = [at for at, name in enumerate(names) if name == wanted]
    found = exact or [at for at, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(found) > 1:
        raise UnreadableFile(MISSING_FIELD, f"{len(found)} columns are named {wanted!r}")
    return found[0] if found else None


def _rows(lines: Iterator[str], header: _Header) -> Iterator[tuple[list[str] | csv.Error, int]]:
    """Each row, and how many lines it takes. The lines that a stray quote swallowed come again."""
    taken: list[str] = []
    again: deque[str] = deque()

    def next_line() -> str:
        taken.append(again.popleft() if again else next(lines))
        return taken[-1] + "\n"

    def parser() -> Iterator[list[str]]:
        feed = iter(next_line, None)
        return csv.reader(feed, delimiter=header.delimiter, strict=True, skipinitialspace=True)

    rows, tabs = parser(), len(header.cells) - 1 if header.delimiter == "\t" else None
    while True:
        taken.clear()
        row: list[str] | csv.Error
        try:
            row = next(rows)
            # Tab-separated files are often written with no quoting, so a quote is just text.
            if len(taken) > 1 and all(text.count("\t") == tabs for text in taken):
                raise csv.Error
        except StopIteration:
            return
        except csv.Error as error:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            rows, row = parser(), taken[0].split("\t") if tabs else error
        yield row, len(taken)

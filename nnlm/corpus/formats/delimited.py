"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from nnlm.corpus.cells import Kind, column_kinds, columns_of, is_header
from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.records import BROKEN_ROW, Reading, Records, Reject
from nnlm.corpus.splits import BLOCK_BYTES
from nnlm.corpus.tables import HEADER_LINES, NO_DELIMITER, Row, Table, find_table

DELIMITERS = ",\t;|" + NO_DELIMITER
_HEADER = re.compile(r'"?\w{,30}"?(?:([,\t])"?\w{1,30}"?)+')
_NUMBERED_ROW = re.compile(r'-?\d++,(?:(?!\d{3}\b)-?\d[\d :/.-]*+,|".*"$)')


def is_table(content: Content, reading: Reading) -> bool:
    """One that was saved as `.txt`. With tabs, only cells of several lines need this reader."""
    lines = content.head.rows
    if len(lines) < 4 or reading.columns != "auto":
        return False
    if not (header := _HEADER.fullmatch(lines[0])):
        return all(map(_NUMBERED_ROW.match, lines))
    csv.field_size_limit(MAX_RECORD_BYTES)
    names, *rows = csv.reader(lines, delimiter=header[1])
    is_even = sum(len(row) == len(names) for row in rows) >= 0.9 * len(rows) > 0
    if not is_even or (header[1] == "\t" and len(rows) == len(lines) - 1):
        return False
    has_keys = columns_of(kinds := column_kinds(rows), Kind.KEY, Kind.LABEL)
    return bool(has_keys) and Kind.TEXT in kinds and is_header(names, rows)


def read(content: Content, reading: Reading) -> Iterator[Records]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    head, blocks = content.head, content.line_lists()
    first = next(blocks, [])  # It holds the head at least.
    if not head.text.strip():
        return
    table = find_table(content.source, list(_first_rows(first)), reading.text_field)
    lines = islice(chain(first, chain.from_iterable(blocks)), table.lines_before, None)
    picker, last_line, content.detail = (
        FieldPicker(content.source, keeps_rows=content.keeps_rows),
        table.lines_before,
        table.detail,
    )
    try:
        for row, line_count in _rows(lines, table):
            if isinstance(row, csv.Error):
                picker.rejects.append(Reject(last_line + 1, BROKEN_ROW, f"a stray quote: {row}"))
            else:
                table.add_row(picker, row, last_line + 1)
            last_line += line_count
            if picker.size + 100 * len(picker.rejects) > BLOCK_BYTES:
                yield picker.take(last_line, table.fields)
    except EOFError:
        yield picker.take(last_line, table.fields)
        raise
    yield picker.take(last_line, table.fields)


def _first_rows(lines: list[str]) -> Iterator[Row]:
    lines = [f"{line}\n" for line in lines[:HEADER_LINES]]
    for delimiter in DELIMITERS:
        parser = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        yield from (Row(parser.line_num, delimiter, cells) for cells in parser)


def _rows(lines: Iterator[str], table: Table) -> Iterator[tuple[list[str] | csv.Error, int]]:
    """Each row, and how many lines it takes. The lines that a stray quote swallowed come again."""
    taken: list[str] = []
    again: deque[str] = deque()

    def next_line() -> str:
        taken.append(again.popleft() if again else next(lines))
        return taken[-1] + "\n"

    def parser() -> Iterator[list[str]]:
        feed = iter(next_line, None)
        return csv.reader(feed, delimiter=table.delimiter, strict=True, skipinitialspace=True)

    rows, tabs = parser(), table.width - 1 if table.delimiter == "\t" else None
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

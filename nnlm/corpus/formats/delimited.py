"""CSV and TSV."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.records import BROKEN_ROW, Reading, Records, Reject
from nnlm.corpus.splits import BLOCK_BYTES
from nnlm.corpus.tables import HEADER_LINES, NO_DELIMITER, Row, Table, find_table

DELIMITERS = ",\t;|" + NO_DELIMITER


def read(content: Content, reading: Reading) -> Iterator[Records]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    head, blocks = content.head, content.line_lists()
    first = next(blocks, [])  # It holds the head at least.
    if not head.text.strip():
        return
    table = find_table(content.source, list(_first_rows(first)), reading.text_field)
    lines = islice(chain(first, chain.from_iterable(blocks)), table.lines_before, None)
    picker, last_line, content.detail = (
        FieldPicker(content.source),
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

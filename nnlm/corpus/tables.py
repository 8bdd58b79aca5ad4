"""Tables, whether CSV or sheets: where the rows begin, and which cells of each are its text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nnlm.corpus.cells import (
    Kind,
    column_kinds,
    columns_of,
    is_header,
    is_key,
    named_cells,
    usual_width,
    which_column,
)
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.records import BROKEN_ROW, MISSING_FIELD, Reject, UnreadableFile, missing_field

HEADER_LINES, TITLE_LINES = 50, 8
NO_DELIMITER = "\x1f"  # In a file of one column, a comma is part of the text.


class Row(NamedTuple):
    """One of a table's first rows, as one delimiter parts it."""

    last_line: int
    delimiter: str
    cells: list[str]


class Table(NamedTuple):
    lines_before: int
    delimiter: str
    width: int
    header: list[str] | None
    columns: list[int]
    """Those that hold the text."""
    fields: set[str]

    @property
    def detail(self) -> str:
        names = [repr(self.header[at]) if self.header else str(at + 1) for at in self.columns]
        return f"column {' and '.join(names)}" + ("" if self.header else ", no header")

    def add_row(self, picker: FieldPicker, row: list[str], line: int) -> None:
        header = self.header
        if _is_blank(row) and not (picker.keeps_rows and len(row) >= self.width):
            return
        if header and row[1:] == header[1:] and _name(row[0]) == header[0]:
            return  # Files that were joined repeat their header.
        fields = named_cells(row[: self.width], header) if picker.keeps_rows else {}
        is_short = len(row) <= min(self.columns) or (not header and len(row) < self.width)
        if is_short or not _is_blank(row[self.width :]):
            detail = f"{len(row)} cells, but the table has {self.width}"
            picker.set_aside(Reject(line, BROKEN_ROW, detail), fields)
        else:
            text = "\n".join([row[at] for at in self.columns if at < len(row)])
            picker.add_text(line, text, fields)


def find_table(source: str, rows: list[Row], wanted: Sequence[str | int]) -> Table:
    rows = [row._replace(cells=list(map(_name, row.cells))) for row in rows]
    rows.sort(key=lambda row: (row.last_line, -len(row.cells)))
    names = [name for name in wanted if isinstance(name, str)]
    return _under_header(rows, names) or _by_content(source, rows, wanted)


def _under_header(rows: list[Row], wanted: list[str]) -> Table | None:
    """The first row that names a wanted field, cut at the delimiter that gives the most cells."""
    full_widths = set()
    for line, delimiter, names in rows:
        found = {name: at for name in wanted if (at := _column(names, name)) is not None}
        if found and (delimiter, len(names)) in full_widths:
            break  # The table began above, and this is a cell, as in a column of message types.
        if found:
            delimiter = delimiter if len(names) > 1 else NO_DELIMITER
            return Table(line, delimiter, len(names), names, list(found.values()), {*names, *found})
        if _may_be_header(names):
            full_widths.add((delimiter, len(names)))
    return None


def _by_content(source: str, rows: list[Row], wanted: Sequence[str | int]) -> Table:
    """The columns that are numbered, or else the only one of text in a table with no header."""
    delimiter = _likeliest_delimiter(rows)
    rows = [row for row in rows if row.delimiter == delimiter]
    before = _title_lines(rows)
    rows = [row for row in rows if row.last_line > before and any(row.cells)]
    cells, fields, header = [row.cells for row in rows], list(map(str, wanted)), None
    width = usual_width(cells)
    for at, row in enumerate(rows[:TITLE_LINES]):
        if len(row.cells) != width or not all(row.cells[1:2]):
            continue
        if is_header(row.cells, cells[at + 1 :]):
            before, header = row.last_line, row.cells
        if header or not is_key(row.cells[-1]) or is_key(row.cells[0]):  # Else `Exported,2024`.
            break
    columns = [number - 1 for number in wanted if isinstance(number, int)]
    if not columns and not header and fields == ["text"]:
        columns = columns_of(column_kinds(cells), Kind.NAME, Kind.TEXT)
        if len(columns) > 1:
            raise which_column(
                source, cells, (delimiter or "\t").join(cells[0]), "input.text_field", {}
            )
    if not columns or max(columns) >= width:
        detail = missing_field(fields, header or next(iter(cells), []))
        hint = "" if header else f"; with no header, give a column's number, up to {width}"
        raise UnreadableFile(MISSING_FIELD, detail + hint)
    return Table(before, delimiter, width, header, columns, set(fields))


def _likeliest_delimiter(rows: list[Row]) -> str:
    """That which gives most rows one width, and of several such the one that gives most keys."""

    def fit(delimiter: str) -> tuple[float, ...]:
        cells = [row.cells for row in rows if row.delimiter == delimiter and any(row.cells)]
        width = usual_width(cells)
        share = sum(len(row) == width for row in cells) / max(len(cells), 1)
        has_keys = bool(columns_of(column_kinds(cells), Kind.KEY, Kind.LABEL))
        is_table = width > 1 and share >= (0.5 if has_keys else 0.75)
        return is_table, is_table and has_keys, share, delimiter in (NO_DELIMITER, "\t")

    return max(dict.fromkeys(row.delimiter for row in rows), key=fit)


def _title_lines(rows: list[Row]) -> int:
    """The lines down to an early blank row, if none of them looks like the row below it."""
    shapes = [[(bool(cell), is_key(cell)) for cell in row.cells] for row in rows]
    for at, row in enumerate(rows[:-1][:TITLE_LINES]):
        if not any(row.cells) and any(rows[at + 1].cells):
            above = (shape for shape in shapes[:at] if any(map(any, shape)))
            return 0 if any(shape in shapes[at + 1 :] for shape in above) else row.last_line
    return 0


def _is_blank(cells: list[str]) -> bool:
    return not any(map(_name, cells))


def _name(cell: str) -> str:
    return cell.strip(' \t"\0\x1a\xa0\u3000\ufeff')


def _may_be_header(cells: list[str]) -> bool:
    """Titles leave cells empty, or hold dates and numbers."""
    return len(cells) > 1 and all(cell and not re.search(r"\d\d", cell) for cell in cells[1:])


def _column(names: list[str], wanted: str) -> int | None:
    exact = [at for at, name in enumerate(names) if name == wanted]
    found = exact or [at for at, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(found) > 1:
        raise UnreadableFile(MISSING_FIELD, f"{len(found)} columns are named {wanted!r}")
    return found[0] if found else None

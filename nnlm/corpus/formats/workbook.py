"""Excel workbooks: a record for each row, numbered on through the sheets that hold text."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nnlm.corpus.archives import ZIP_FAULTS, open_zip
from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import MAX_SHEET_CELLS
from nnlm.corpus.records import Reading, Records, UnreadableFile
from nnlm.corpus.splits import BLOCK_BYTES, InputSplit, corrupt, random_access
from nnlm.corpus.tables import HEADER_LINES, Row, Table, find_table
from nnlm.errors import NnlmError

_CELL = re.compile(rb"""\sr=["']([A-Za-z]++)(\d++)["'][^<>]*+(?<!/)>""")


def read(content: Content, reading: Reading) -> Iterator[Records]:
    if not content.split.file.size:
        return
    with random_access(content.split) as stream:
        try:
            _check_size(stream, content.split)
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [s.name for s in book.sheets_metadata if (s.typ, s.visible) == shown]
            tables = _tables(book, names, content.source, reading)
        except (CalamineError, *ZIP_FAULTS) as error:
            raise corrupt(error, "xlsx") from None
    picker, last_line = FieldPicker(content.source, keeps_rows=content.keeps_rows), 0
    for sheet, table in tables.values():
        unread = ", ".join(repr(name) for name in names if name not in tables)
        content.detail = table.detail + (f", not the sheets {unread}" if unread else "")
        for number, row in enumerate(_rows(sheet), 1):
            last_line += 1
            if number > table.lines_before:
                table.add_row(picker, row, last_line)
            if picker.size > BLOCK_BYTES:
                yield picker.take(last_line, table.fields)
        yield picker.take(last_line, table.fields)


def _tables(
    book: CalamineWorkbook, names: list[str], source: str, reading: Reading
) -> dict[str, tuple[Any, Table]]:
    """The sheets with the wanted header. Only if there is none do those without a header count."""
    tables, faults = {}, list[Exception]()
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        first = [Row(at, "", row) for at, row in enumerate(islice(_rows(sheet), HEADER_LINES), 1)]
        try:
            if first:
                tables[name] = sheet, find_table(source, first, reading.text_field)
        except (UnreadableFile, NnlmError) as fault:
            faults.append(fault)
    if named := {name: found for name, found in tables.items() if found[1].header}:
        return named
    if faults:
        raise faults[0]
    return tables


def _rows(sheet: Any) -> Iterator[list[str]]:
    if sheet.start:
        margin = [""] * sheet.start[1]
        yield from (margin + list(map(_as_text, row)) for row in sheet.iter_rows())


def _as_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _check_size(stream: IO[bytes], split: InputSplit) -> None:
    """calamine holds a sheet as a full grid, however few of its cells are filled."""
    with open_zip(stream, split.expansion()) as archive:
        for info in archive.infolist():
            rows, letters = 0, set[bytes]()
            for cell in _CELL.finditer(archive.read(info)):
                rows = max(rows, int(cell[2]))
                letters.add(cell[1].upper())
            numbers = (reduce(lambda n, letter: n * 26 + letter - 64, name, 0) for name in letters)
            if rows * max(numbers, default=0) > MAX_SHEET_CELLS:
                raise NnlmError(
                    f"{split.file.source} has a sheet that spans over {MAX_SHEET_CELLS:,} cells, "
                    "which is the limit. Save it as CSV."
                )

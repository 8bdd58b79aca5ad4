"""A text file with ids or labels beside the text of each line."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, takewhile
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
from nnlm.corpus.content import Content
from nnlm.corpus.fields import picked_lines
from nnlm.corpus.records import Reading, Records, ambiguous, excerpt
from nnlm.errors import NnlmError

DELIMITERS = ("\t", "_!_", "\x01", "|||", "+++$+++", "|")
MOST_ROWS, ODD_ROWS, FEWEST_ROWS = 0.6, 0.05, 3
_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)\S+(?: ,(?= ))?")
# A blank, a comma or a semicolon parts columns only beside what cannot be a word of the text.
_FIRST_KEY = re.compile(
    r"^\s*+((?a:(?=[A-Za-z_.:#/+-]*+\d)[\w.:#/+-]++))(?:[,;](?!\d{3}\b)|\s|$)\s*"
)
_FIRST_NAME = re.compile(r"^(\w{1,12}+)(?:[,;](?=\S)| (?=\S{5,}+\s*$))")
_LAST_NUMBER = re.compile(r"[,; ](?<!\d.)(-?\d)\s*+$")
_LAST_NAME = re.compile(r"[,;](\w{1,12}+)\s*+$")
_PADDING = re.compile(r"(?<!\d)0|00$")
# An `E` opens each conversation, and an `M` each of its messages.
_CONVERSATION = re.compile(r"^(?:E|M(?: |$))")
_ID = re.compile(
    r"(?=\D*\d)(?!\d{4}[-/.]\d\d?[-/.]\d\d?$)[A-Za-z0-9/][\w.:#/-]{2,}[A-Za-z0-9]", re.ASCII
)
_DIRECTIVE = re.compile(r"#\s*[a-z]+\s")  # Code lines up its constants with tabs.
_QUOTED = re.compile(r'\s*".*"\s*')
_CLASS_NUMBER = re.compile(r"[-+]?\d{1,2}")
_WHOLE_LINES = {"input.columns=all": "the whole line"}


class _Layout(NamedTuple):
    detail: str
    text_of: Callable[[str], str | None]
    fields_of: Callable[[str], dict[str, str]] | None = None


def has_columns(content: Content, reading: Reading) -> bool:
    return _layout(content, reading) is not None


def read(content: Content, reading: Reading) -> Iterator[Records]:
    if layout := _layout(content, reading):
        content.detail = layout.detail
        yield from picked_lines(content, layout.text_of, layout.fields_of)


def _layout(content: Content, reading: Reading) -> _Layout | None:
    lines = content.head.rows
    if reading.columns == "all" or not lines:
        return None
    if sum("__label__" in line for line in lines) >= MOST_ROWS * len(lines):
        return _Layout("without its __label__ words", lambda line: _FASTTEXT_LABEL.sub("", line))
    if lines[0].strip() == "E" and all(map(_CONVERSATION.match, lines)):
        return _Layout("without its E and M marks", partial(_CONVERSATION.sub, ""))
    stripped = [line.strip() for line in lines if not _DIRECTIVE.match(line)]
    for delimiter in DELIMITERS:
        if sum(delimiter in line for line in stripped) >= MOST_ROWS * len(lines):
            return _delimited(content, reading, delimiter)
    return _beside_key(content, reading)


def _delimited(content: Content, reading: Reading, delimiter: str) -> _Layout | None:
    titles = list(takewhile(lambda line: delimiter not in line, content.head.rows))
    lines = [line for line in content.head.rows if delimiter in line]
    is_quoted = all(_QUOTED.fullmatch(cell) for cell in lines[0].split(delimiter))

    def cells_of(line: str) -> list[str]:
        cells = line.split(delimiter)
        return (
            [
                cell.strip()[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell
                for cell in cells
            ]
            if is_quoted
            else cells
        )

    def fields_of(line: str) -> dict[str, str]:
        cells = cells_of(line)
        # The text, or else the last column, takes what a delimiter too many has cut off.
        at, surplus = columns[0] if len(columns) == 1 else width - 1, len(cells) - width
        if surplus > 0:
            cells[at : at + surplus + 1] = [delimiter.join(cells[at : at + surplus + 1])]
        return named_cells(cells, header)

    rows, columns, header = list(map(cells_of, lines)), [], None
    if len(rows) > 1 and is_header(rows[0], rows[1:]):
        titles.append(lines.pop(0))
        header = [name.strip() for name in rows.pop(0)]
        names = list(map(str.casefold, header))
        columns = [
            names.index(name) for name in map(str.casefold, reading.field_names) if name in names
        ]
    if not isinstance(reading.columns, str):
        columns = [number - 1 for number in reading.columns]
    elif not columns:
        kinds = column_kinds(rows)
        columns = columns_of(kinds, Kind.NAME, Kind.TEXT)
        has_keys = columns_of(kinds, Kind.KEY, Kind.LABEL, Kind.NAME)
        # A bar is also drawn in tables and titles, so only keys make it a delimiter.
        is_drawn = delimiter == "|" and (kinds[0] is not Kind.KEY or len(rows) < FEWEST_ROWS)
        if is_drawn or len(rows) < 2 or not (columns and has_keys):
            return None
        if len(columns) > 1:
            raise which_column(content.source, rows, lines[0], "input.columns", _WHOLE_LINES)
    width = usual_width(rows)
    if max(columns) >= width:
        raise NnlmError(
            f"input.columns names column {max(columns) + 1}, but {content.source} has {width}:\n"
            f"  {excerpt(lines[0])!r}"
        )
    numbers = " and ".join(str(at + 1) for at in columns)
    return _Layout(
        f"column {numbers} of {width}" + ", below a heading" * bool(titles),
        lambda line: None if line in titles else _text_in(cells_of(line), columns, width),
        fields_of,
    )


def _text_in(cells: list[str], columns: Sequence[int], width: int) -> str:
    if len(cells) == 1:
        return "" if is_key(cells[0].strip()) or not cells[0].strip("` ") else cells[0]
    if len(columns) == 1 and len(cells) > width:  # The text itself holds the delimiter.
        return " ".join(cells[columns[0] : columns[0] + 1 + len(cells) - width])
    return "\n".join([cells[at] for at in columns if at < len(cells)])


def _beside_key(content: Content, reading: Reading) -> _Layout | None:
    """Kaldi's `text` files, and a label at one end of each line."""
    lines = content.head.rows
    for pattern, column in ((_FIRST_KEY, 2), (_FIRST_NAME, 2), (_LAST_NUMBER, 1), (_LAST_NAME, 1)):
        found = _in_nearly_all(pattern, lines)
        keys = [each[1] for each in found if len(each[0]) < len(each.string)]
        if len(keys) < max(2, MOST_ROWS * len(lines)):
            continue
        layout = _Layout(f"column {column} of 2", partial(pattern.sub, ""))
        is_delimited = all(set(each[0]) & set(",;") for each in found)
        if not isinstance(reading.columns, str):
            if list(reading.columns) == [column]:
                return layout
        elif len(set(keys)) > 0.6 * len(keys) or len(keys) < FEWEST_ROWS:
            is_counted = is_delimited and all(map(str.isdigit, keys)) and len(keys) > FEWEST_ROWS
            if pattern is _FIRST_KEY and (is_counted or _are_ids(keys)):
                return layout
        elif _are_labels(keys, lines, is_delimited):
            return layout
        elif _may_be_labels(keys) and not content.head.has_versions():
            readings = {f"input.columns={column}": "the line without it"} | _WHOLE_LINES
            doubt = f"{keys[0]!r} may be a label"
            raise ambiguous(content.source, doubt, found[0].string, readings)
    return None


def _in_nearly_all(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    for number, line in enumerate(lines, 1):
        if match := pattern.search(line):
            found.append(match)
        elif number - len(found) > ODD_ROWS * len(lines):
            return []
    return found


def _are_labels(keys: list[str], lines: list[str], is_delimited: bool) -> bool:
    """A name may also be how sentences begin, unless the text's own marks are full-width."""
    kinds = set(keys)
    if kinds <= {"-1", "0", "1", "+1"}:
        return is_delimited or len(kinds) > 1
    if not is_delimited or len(kinds) < 2:
        return False
    if all(map(_CLASS_NUMBER.fullmatch, kinds)):
        return True
    has_own_marks = sum("，" in line or "。" in line for line in lines) > len(lines) / 2
    return not any(map(is_key, kinds)) and (keys[0].isascii() or has_own_marks)


def _may_be_labels(keys: list[str]) -> bool:
    """Not the numbers of verses or of items, which count up and start again at 1."""
    if all(map(_CLASS_NUMBER.fullmatch, keys)):
        counts_up = all(int(b) in (1, int(a) + 1) for a, b in pairwise(keys))
        return len(set(keys)) == 1 or not counts_up
    return len(keys) >= 2 * FEWEST_ROWS and not any(map(is_key, keys))


def _are_ids(cells: list[str]) -> bool:
    """Not years, dates or the names of products, which prose may also start with."""
    if len(set(cells)) < (1 - ODD_ROWS) * len(cells) or not all(map(_ID.fullmatch, cells)):
        return False
    lengths, stem = set(map(len, cells)), os.path.commonprefix(cells)  # noqa: RUF071
    if all(cell.replace(".", "").replace(":", "").isdigit() for cell in cells):
        return min(lengths) >= 6 and all(map(str.isdigit, cells))
    if all("_" in cell or cell.count("-") > 1 or cell.count("/") > 1 for cell in cells):
        return True
    is_long = min(lengths) >= 8 and sum(map(str.isdigit, cells[0])) >= 4
    is_padded = bool(_PADDING.search(stem))
    return (len(stem) >= 3 and stem.islower()) or (len(lengths) == 1 and (is_long or is_padded))

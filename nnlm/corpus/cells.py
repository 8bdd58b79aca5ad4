"""Which columns of rows hold the text, where no header says so."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from statistics import fmean

from nnlm.corpus.records import ambiguous, excerpt
from nnlm.corpus.row_tables import distinct_names
from nnlm.errors import NnlmError

Rows = Sequence[Sequence[str]]
_KEY = re.compile(
    r"(?=\D*\d)[!-~]+|[\d\s:/.,+年月日T-]+|\w+://\S+|\[[\d, ]*\]"
    r"|(?:(?:O|[BIMES]-[\w.]++)(?:[ \x02]|$)){2,}+"
)
_NAME = re.compile(
    r"[^\s。！？，；!?…]{1,10}|[\w&/|,.:-]{1,30}(?<![.,])(?: [\w&/-]{1,15}){,2}", re.ASCII
)
_HEADING = re.compile(r"(?a:[A-Za-z_#][\w .:#-]{,29})|[^\W\d]{1,4}|")


class Kind(Enum):
    EMPTY = auto()
    KEY = auto()
    """Ids, numbers, dates, addresses, and the tags of a line's words."""
    LABEL = auto()
    """A few names that recur."""
    NAME = auto()
    """Words that may be text or labels."""
    TEXT = auto()


def is_key(cell: str) -> bool:
    return bool(_KEY.fullmatch(cell))


def usual_width(rows: Rows) -> int:
    """The commonest number of cells, and of two such the smaller."""
    counts = Counter(map(len, rows))
    return min(counts, key=lambda width: (-counts[width], width), default=0)


def column_kinds(rows: Rows) -> list[Kind]:
    """Of the rows that have the usual width."""
    width = usual_width(rows)
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    filled = [[cell for cell in map(str.strip, column) if cell] for column in columns]
    worded = [cells for cells in filled if cells and not _are_keys(cells)]
    longest = max((fmean(map(len, cells)) for cells in worded), default=0)
    has_prose = not all(_NAME.fullmatch(cell) for cells in worded for cell in cells)
    return [_kind(cells, longest, has_prose) for cells in filled]


def _are_keys(cells: list[str]) -> bool:
    return sum(map(is_key, cells)) >= 0.75 * len(cells)


def _kind(cells: list[str], longest: float, beside_prose: bool) -> Kind:
    if not cells:
        return Kind.EMPTY
    if _are_keys(cells):
        return Kind.KEY
    if not all(map(_NAME.fullmatch, cells)):
        return Kind.TEXT
    is_short, distinct = fmean(map(len, cells)) < longest / 2, len(set(cells)) / len(cells)
    # Beside other single words, which recur in a list of pairs too, a label must recur often.
    if distinct <= (0.8 if is_short or (beside_prose and cells[0].isascii()) else 0.1):
        return Kind.LABEL
    return Kind.NAME if is_short else Kind.TEXT


def columns_of(kinds: list[Kind], *wanted: Kind) -> list[int]:
    return [at for at, kind in enumerate(kinds) if kind in wanted]


def named_cells(cells: Sequence[str], header: Sequence[str] | None) -> dict[str, str]:
    return dict(zip(_column_names(tuple(header or ()), len(cells)), cells, strict=True))


@lru_cache
def _column_names(header: tuple[str, ...], width: int) -> list[str]:
    """A column with no heading is named by its number."""
    headings = (header + ("",) * width)[:width]
    return distinct_names(name or f"column_{at}" for at, name in enumerate(headings, 1))


def is_header(first: Sequence[str], rest: Rows) -> bool:
    """Whether each cell is a heading, and some column below is of another kind."""
    first = [cell.strip() for cell in first]
    if not all(_HEADING.fullmatch(cell) and not cell.endswith(".") for cell in first):
        return False
    rest = [row for row in rest if len(row) == len(first)]
    for at, kind in enumerate(column_kinds(rest)):
        if first[at] and any(row[at].strip() == first[at] for row in rest):
            return False
        if kind is Kind.TEXT and first[at].count(" ") > 2:
            return False
    return not rest or any(
        is_key(cell.strip()) or not _HEADING.fullmatch(cell.strip()) for row in rest for cell in row
    )


def which_column(
    source: str, rows: Rows, line: str, setting: str, others: dict[str, str]
) -> NnlmError:
    """The error for rows with several columns that may be the text."""
    kinds = column_kinds(rows)
    candidates = columns_of(kinds, Kind.NAME, Kind.TEXT)
    row = next(row for row in rows if len(row) == len(kinds))
    longest = sorted(candidates, key=lambda at: -sum(len(r[at]) for r in rows if at < len(r)))
    readings = {f"{setting}={at + 1}": repr(excerpt(row[at], 40)) for at in longest}
    numbers = ",".join(str(at + 1) for at in candidates)
    readings[f"'{setting}=[{numbers}]'"] = "each of those as a line"
    return ambiguous(source, "several of its columns may be the text", line, readings | others)

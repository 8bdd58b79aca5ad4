"""Hard-wrapped paragraphs. Each is a record, with its lines joined.

A wrapped line ends wherever the next word would not fit. Verse, titles and a sentence on each line
end by sense, and leave room.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from nnlm.corpus.content import Content, Head
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.markup import UNSPACED
from nnlm.corpus.records import Reading, Records, ambiguous

# In columns, of which a Chinese character takes two. Verse is seldom as wide as `RAGGED_FROM`.
NARROWEST, RAGGED_FROM, WIDEST = 30, 60, 160
RAGGED_FILL, FEWEST_BREAKS, LONGEST_PARAGRAPH = 0.85, 3, 40
_CLOSERS = "\"'”’」』）)]_*"
_STOPS = tuple("。！？.!?…：:；")
_STOP_INSIDE = re.compile(r"[。！？；]|[.!?][\"'”’]?\s")
_CODE = re.compile(r"[{}]$|\);$|^\s*(?:#|//|/?\*|def |import |return )| = ")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_FIRST_WORD = re.compile(rf"[{UNSPACED}“”‘’—…].?|[^\s{UNSPACED}]*")


class _Margin(NamedTuple):
    width: int
    measure: Callable[[str], int]
    """Some programs count characters, and some columns."""

    def is_full(self, line: str, following: str, fill: float = 1) -> bool:
        word = _FIRST_WORD.match(following.lstrip())[0]  # type: ignore[index]
        return self.measure(f"{line} {word}") > fill * self.width


def _characters(line: str) -> int:
    return len(unicodedata.normalize("NFC", line))


def _columns(line: str) -> int:
    return len(line.encode("gb18030", "replace"))


def _indent(line: str) -> int:
    return _columns(line[: len(line) - len(line.lstrip())].expandtabs())


def _goes_on(line: str) -> bool:
    return not line.rstrip(_CLOSERS).endswith(_STOPS)


def _breaks(head: Head) -> list[tuple[str, str]]:
    """Each line that ends inside a sentence, with the next."""
    pairs = pairwise(map(str.rstrip, head.lines))
    return [(line, following) for line, following in pairs if line and following and _goes_on(line)]


def _margin(pairs: list[tuple[str, str]]) -> _Margin:
    margins = [
        _Margin(sorted(measure(line) for line, _ in pairs)[len(pairs) * 95 // 100], measure)
        for measure in (_characters, _columns)
    ]
    return max(margins, key=lambda margin: sum(margin.is_full(*pair) for pair in pairs))


def is_wrapped(content: Content, reading: Reading) -> bool:
    if reading.unwrap != "auto":
        return bool(reading.unwrap)
    every_line = list(map(str.rstrip, content.head.lines))
    lines = list(filter(None, every_line))
    if sum(len(line) > WIDEST for line in lines) > 0.05 * len(lines):
        return False
    has_gaps = "" in every_line[every_line.index(lines[0]) : -2] if lines else False
    marks_paragraphs = has_gaps or len(set(map(_indent, lines))) > 1
    needed = max(FEWEST_BREAKS * (1 if marks_paragraphs else 2), 0.3 * len(lines))
    if len(breaks := _breaks(content.head)) < needed:
        return False
    margin = _margin(breaks)
    # Headings and lists of contents end inside no sentence, though they have no stop.
    breaks = [pair for pair in breaks if margin.measure(pair[0]) > margin.width / 2]
    fills = [margin.measure(line) / margin.width for line in lines]
    if (
        len(breaks) < needed
        or not _look_wrapped(breaks, margin)
        or sum(fill > 1 / RAGGED_FILL for fill in fills) > 0.05 * len(lines)
        or sum(bool(_CODE.search(line)) for line in lines) > 0.15 * len(lines)
        or content.head.has_versions()
    ):
        return False
    if len(lines) > LONGEST_PARAGRAPH and not has_gaps and min(fills[:-1]) >= RAGGED_FILL:
        doubt = "its lines are cut at one width, but no paragraph ends"
        readings = {
            "input.unwrap=true": "the lines joined",
            "input.unwrap=false": "each line apart",
        }
        raise ambiguous(content.source, doubt, breaks[0][0], readings)
    return not all(map(_goes_on, lines))


def _look_wrapped(breaks: list[tuple[str, str]], margin: _Margin) -> bool:
    def share(test: Callable[[str, str], object]) -> float:
        return sum(bool(test(*pair)) for pair in breaks) / len(breaks)

    is_chinese = share(lambda line, _: _UNSPACED.match(line[-1])) > 0.5
    columns = margin.width * (2 if is_chinese and margin.measure is _characters else 1)
    is_ragged = not is_chinese and columns >= RAGGED_FROM
    return (
        NARROWEST <= columns <= WIDEST
        and share(partial(margin.is_full, fill=RAGGED_FILL if is_ragged else 1)) >= 0.9
        and share(lambda line, _: line[-1].isalnum()) >= 0.5
        and share(lambda line, following: _STOP_INSIDE.search(f"{line} {following} ")) >= 0.15
        and (is_chinese or share(lambda _, following: following.lstrip()[0].islower()) >= 0.5)
    )


def read(content: Content, reading: Reading) -> Iterator[Records]:
    margin = _margin(_breaks(content.head) or [(row, "") for row in content.head.rows or [""]])
    picker, number, size = FieldPicker(content.source), 0, 0
    paragraph: list[str] = []
    for lines in content.line_lists():
        for line in lines:
            number += 1
            if paragraph and not _continues(paragraph[-1].rstrip(), line.rstrip(), margin):
                picker.add_text(number - len(paragraph), _joined(paragraph))
                paragraph, size = [], 0
            paragraph.append(line)
            size += len(line)
        check_record_size(size, content.source)
        yield picker.take(number - len(paragraph))
    if paragraph:
        picker.add_text(number + 1 - len(paragraph), _joined(paragraph))
    yield picker.take(number)


def _continues(line: str, following: str, margin: _Margin) -> bool:
    if not (line and following):
        return False
    is_indented = following.startswith("\u3000\u3000") or _indent(following) > _indent(line) + 1
    if is_indented and not following.lstrip()[0].islower():  # Which would be a hanging indent.
        return False
    return margin.is_full(line, following, 0.7 if _goes_on(line) else RAGGED_FILL)


def _joined(lines: list[str]) -> str:
    """Chinese is wrapped anywhere, even inside a number, and other scripts at a space or hyphen."""
    is_chinese = len(_UNSPACED.findall("".join(lines[:3]))) > " ".join(lines[:3]).count(" ")
    pieces = [lines[0].strip()]
    for before, line in pairwise(lines):
        end, start = before.rstrip()[-2:], line.lstrip()[0]
        if is_chinese:
            was_spaced = before[-1].isspace() or line[0].isspace()
            is_spaced = (end[-1] + start).isascii() and (was_spaced or (end[-1] + start).isalpha())
        else:
            is_spaced = not (end[-1] == "-" and end[0].isalpha())
        pieces += [" " * is_spaced, line.strip()]
    return "".join(pieces)

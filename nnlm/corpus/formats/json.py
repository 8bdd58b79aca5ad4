"""JSON Lines, and JSON of any size: an array of objects, or one after another, in any layout."""

import codecs
import json
import re
from collections.abc import Iterator

from nnlm.corpus.content import Content
from nnlm.corpus.fields import FieldPicker
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.records import Reading, Records, Reject

# Scrapers leave raw tabs in strings, and what they meant is plain.
DECODER = json.JSONDecoder(strict=False)
BLANKS = " \t\0\x1a\xa0\u3000\ufeff"
_BETWEEN_VALUES = re.compile(rf"[{BLANKS}\n,\[\]]*")
_KEY_END = re.compile(r" ?:")
_OPENING = re.compile(
    r'\s*+(\[\s*+)*+(\{\s*+"[^"\n]*+"\s*+:|(?<=[\[\s])"(?:[^"\\\n]|\\.)*+"\s*+,\s*+")'
)
_LONGEST_LITERAL = 16  # A fault this close to the end of a block may be one that was cut in two.


def is_json_lines(content: Content, reading: Reading) -> bool:
    """Most lines are objects, or several are lists. A line may be longer than the head."""
    rows = [row.strip(BLANKS) for row in content.head.rows[:20]]
    if not rows:
        return content.head.text[:1] == "{" and bool(_OPENING.match(content.head.text))
    whole = sum(row[0] + row[-1] in ("{}", "[]") and _is_record(row) for row in rows)
    return whole > len(rows) / 2 and rows[0] != "[" and (len(rows) > 1 or rows[0][0] == "{")


def is_json(content: Content, reading: Reading) -> bool:
    """An array, or objects over several lines each."""
    text = content.head.text.lstrip()
    if text[:1] not in ("[", "{") or not _OPENING.match(text):
        return False
    try:
        rest = text[DECODER.raw_decode(text)[1] :].lstrip(BLANKS + "\n")
    except (ValueError, RecursionError) as error:
        return text[0] == "[" or (_may_go_on(error) and bool(content.head.rows))
    return rest[:1] in ("", "{", "[", ",") and not is_json_lines(content, reading)


def _is_record(row: str) -> bool:
    try:
        return bool(_OPENING.match(row)) and DECODER.raw_decode(row)[1] == len(row)
    except (ValueError, RecursionError):
        return False


def read_lines(content: Content, reading: Reading) -> Iterator[Records]:
    picker, line = _picker(content, reading), 0
    for texts in content.line_lists():
        for text in texts:
            line += 1
            if not (text := text.strip(BLANKS)):
                continue
            try:
                record, end = DECODER.raw_decode(text)
                if end < len(text):
                    raise ValueError("more follows the first value")
                picker.add(line, record)
            except (ValueError, RecursionError) as error:
                picker.rejects.append(_broken_json(line, error))
        yield picker.take(line)


def _picker(content: Content, reading: Reading) -> FieldPicker:
    return FieldPicker(content.source, reading.field_names, keeps_rows=content.keeps_rows)


def _broken_json(line: int, error: Exception, records: int = 1) -> Reject:
    detail = "nested too deeply" if isinstance(error, RecursionError) else str(error)
    return Reject(line, "broken JSON", detail.partition(": line ")[0].removesuffix(" at"), records)


def read(content: Content, reading: Reading) -> Iterator[Records]:
    parser = _Parser(content, reading)
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    for block in content.blocks():
        yield parser.feed(decoder.decode(block), final=False)
    yield parser.feed(decoder.decode(b"", final=True), final=True)


class _Parser:
    def __init__(self, content: Content, reading: Reading) -> None:
        self._source, self._picker = content.source, _picker(content, reading)
        self._key = json.dumps(reading.field_names[0].partition(".")[0], ensure_ascii=False)
        self._text, self._line, self._column = "", 1, 0

    def feed(self, more: str, *, final: bool) -> Records:
        """The records that are whole by now. The start of the next one waits for more."""
        text, at, end = self._text + more, 0, 0
        while True:
            start = _BETWEEN_VALUES.match(text, end).end()  # type: ignore[union-attr]
            self._pass(text, at, start)
            at = start
            if at == len(text) or not (end := self._take_record(text, at, final)):
                break
        self._text = text[at:]
        check_record_size(len(self._text), self._source)
        return self._picker.take(self._line - 1)

    def _pass(self, text: str, start: int, end: int) -> None:
        newline = text.rfind("\n", start, end)
        self._line += text.count("\n", start, end)
        self._column = self._column + end - start if newline < 0 else end - newline - 1

    def _take_record(self, text: str, at: int, final: bool) -> int:
        """Where the record ends, or 0 if that cannot be told yet."""
        try:
            record, end = DECODER.raw_decode(text, at)
            if not final and end > len(text) - _LONGEST_LITERAL and type(record) is not dict:
                return 0
            if _KEY_END.match(text, end):
                raise ValueError("a field outside any object")
            self._picker.add(self._line, record)
        except (ValueError, RecursionError) as error:
            end = 0 if not final and _may_go_on(error) else self._next_record(text, at, final)
            if end:
                lost = max(text.count(self._key, at, end), 1)
                self._picker.rejects.append(_broken_json(self._line, error, lost))
        return end

    def _next_record(self, text: str, broken: int, final: bool) -> int:
        """After a broken record, reading goes on at the next line that is indented no deeper."""
        found = re.compile(rf"\n[ \t]{{0,{min(self._column, 99)}}}[^\s}}\]]").search(text, broken)
        return found.start() if found else len(text) * final


def _may_go_on(error: Exception) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos > len(error.doc) - _LONGEST_LITERAL
    )

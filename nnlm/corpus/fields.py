"""The text of a structured record, as `input.text_field` names it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from nnlm.corpus.content import Content
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.records import (
    MISSING_FIELD,
    NOT_A_STRING,
    Records,
    Reject,
    bad_encoding,
    missing_field,
)
from nnlm.corpus.row_tables import Row, table_of

NAMES_SHOWN = 20
_ABSENT = object()
# Where a message, or a part of one, has its text in the usual chat formats.
MESSAGE_FIELDS = ("content", "text", "value")


class FieldPicker:
    """Collects a batch of records, setting aside those that have no text."""

    def __init__(self, source: str, names: Sequence[str] = (), *, keeps_rows: bool = False) -> None:
        self._source, self._names, self.keeps_rows = source, list(names), keeps_rows
        self._rows: list[Row] = []
        self._rejected_rows: dict[int, Row] = {}
        self._only_name = names[0] if len(names) == 1 else None
        self._texts: list[bytes] = []
        self._lines: list[int] = []
        self._found: set[str] = set()
        self.rejects: list[Reject] = []
        self.size = 0

    def add(self, line: int, record: Any) -> None:
        if (
            self._found
            and type(record) is dict
            and type(text := record.get(self._only_name)) is str
        ):
            self.add_text(line, text, record)
            return
        row = record if type(record) is dict else {"text": record}
        if _are_strings(record):  # It has no fields to choose from.
            self.add_text(line, _as_lines(record), row)
            return
        values = {name: _as_lines(_look_up(record, name)) for name in self._names}
        present = {name: value for name, value in values.items() if value is not _ABSENT}
        texts = [value for value in present.values() if value is not None]
        if not present:
            detail = missing_field(self._names, _some_names(record))
            self.set_aside(Reject(line, MISSING_FIELD, detail), row)
            return
        self._found.update(present if self._found else [*present, *_some_names(record)])
        if texts and all(isinstance(text, str) for text in texts):
            self.add_text(line, "\n".join(texts), row)
        else:
            kinds = (f"{name} is {_kind(value)}" for name, value in present.items())
            self.set_aside(Reject(line, NOT_A_STRING, ", ".join(kinds)), row)

    def add_text(self, line: int, text: str, row: Row | None = None) -> None:
        try:
            encoded = text.encode()
        except UnicodeEncodeError as error:
            self.set_aside(bad_encoding(line, text[: error.start]), row or {"text": text})
            return
        check_record_size(len(encoded), self._source)
        self._texts.append(encoded)
        self._lines.append(line)
        self.size += len(encoded)
        if self.keeps_rows:
            self._rows.append(row or {"text": text})

    def set_aside(self, reject: Reject, row: Row) -> None:
        if self.keeps_rows:
            self._rejected_rows[len(self.rejects)] = row
        self.rejects.append(reject)

    def take(self, last_line: int, fields: set[str] | None = None) -> Records:
        """What was collected since the last call."""
        batch = Records.of(self._texts, self._lines, last_line, self.rejects, fields or self._found)
        if self.keeps_rows:
            rejected = [self._rejected_rows.get(at, {}) for at in range(len(self.rejects))]
            batch.columns = table_of(self._rows + rejected)
            self._rows, self._rejected_rows = [], {}
        self._texts, self._lines, self.rejects, self.size = [], [], [], 0
        return batch


def _look_up(record: Any, name: str) -> Any:
    if isinstance(record, list):
        found = [value for item in record if (value := _look_up(item, name)) is not _ABSENT]
        return _ABSENT if record and not found else found
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    outer, dot, inner = name.partition(".")
    return _look_up(record.get(outer), inner) if dot else _ABSENT


def _are_strings(record: Any) -> bool:
    items = record if isinstance(record, list) else [record]
    return all(isinstance(item, str) for item in items)


def _as_lines(value: Any) -> Any:
    """A list of strings or of messages as one text, and anything else as it is."""
    if not isinstance(value, list):
        return value
    items = [_as_lines(_message_text(item) if isinstance(item, dict) else item) for item in value]
    lines = [item for item in items if item is not None]
    return "\n".join(lines) if _are_strings(lines) else value


def _message_text(message: dict[str, Any]) -> Any:
    """None for a part that has a `type` and no text, such as an image."""
    other = None if "type" in message or "role" in message else message
    return next((message[name] for name in MESSAGE_FIELDS if name in message), other)


def _some_names(record: Any) -> list[str]:
    return list(islice(_field_names(record), NAMES_SHOWN))


def _field_names(record: Any, depth: int = 3) -> Iterator[str]:
    record = record[0] if isinstance(record, list) and record else record
    for name, value in record.items() if isinstance(record, dict) else ():
        inner = list(_field_names(value, depth - 1)) if depth else []
        yield from (f"{name}.{part}" for part in inner) if inner else [name]


def _kind(value: Any) -> str:
    return "null" if value is None else f"of type {type(value).__name__}"


def picked_lines(
    content: Content,
    text_of: Callable[[str], str | None],
    fields_of: Callable[[str], Row] | None = None,
) -> Iterator[Records]:
    """A record for each line, with what `text_of` takes from it. None leaves the line out."""
    picker, number = FieldPicker(content.source, keeps_rows=content.keeps_rows), 0
    for lines in content.line_lists():
        for number, line in enumerate(lines, number + 1):  # noqa: B020
            if (text := text_of(line)) is not None:
                row = None
                if picker.keeps_rows:
                    row = fields_of(line) if fields_of else {"text": text, "whole_line": line}
                picker.add_text(number, text, row)
        yield picker.take(number)

"""The text of a structured record, as `input.text_field` names it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from nnlm.corpus.limits import check_record_size
from nnlm.corpus.records import (
    MISSING_FIELD,
    NOT_A_STRING,
    Records,
    Reject,
    bad_encoding,
    missing_field,
)

NAMES_SHOWN = 20
_ABSENT = object()


class FieldPicker:
    """Collects a batch of records, setting aside those that have no text."""

    def __init__(self, source: str, names: list[str]) -> None:
        self._source, self._names = source, names
        self._only_name = names[0] if len(names) == 1 else None
        self._texts: list[bytes] = []
        self._lines: list[int] = []
        self._found: set[str] = set()
        self.rejects: list[Reject] = []
        self.size = 0

    def add(self, line: int, record: Any) -> None:
        if type(record) is dict and type(text := record.get(self._only_name)) is str:
            self.add_text(line, text)
            return
        values = {name: _look_up(record, name) for name in self._names}
        present = {name: value for name, value in values.items() if value is not _ABSENT}
        texts = [value for value in present.values() if value is not None]
        if not present:
            detail = missing_field(self._names, _some_names(record))
            self.rejects.append(Reject(line, MISSING_FIELD, detail))
            return
        self._found.update(present if self._found else [*present, *_some_names(record)])
        if texts and all(isinstance(text, str) for text in texts):
            self.add_text(line, "\n".join(texts))
        else:
            kinds = (f"{name} is {_kind(value)}" for name, value in present.items())
            self.rejects.append(Reject(line, NOT_A_STRING, ", ".join(kinds)))

    def add_text(self, line: int, text: str) -> None:
        try:
            encoded = text.encode()
        except UnicodeEncodeError as error:
            self.rejects.append(bad_encoding(line, text[: error.start]))
            return
        check_record_size(len(encoded), self._source)
        self._texts.append(encoded)
        self._lines.append(line)
        self.size += len(encoded)

    def take(self, last_line: int, fields: set[str] | None = None) -> Records:
        """What was collected since the last call."""
        batch = Records.of(self._texts, self._lines, last_line, self.rejects, fields or self._found)
        self._texts, self._lines, self.rejects, self.size = [], [], [], 0
        return batch


def _look_up(record: Any, name: str) -> Any:
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    outer, dot, inner = name.partition(".")
    return _look_up(record.get(outer), inner) if dot else _ABSENT


def _some_names(record: Any) -> list[str]:
    return list(islice(_field_names(record), NAMES_SHOWN))


def _field_names(record: Any, depth: int = 3) -> Iterator[str]:
    for name, value in record.items() if isinstance(record, dict) else ():
        inner = list(_field_names(value, depth - 1)) if depth else []
        yield from (f"{name}.{part}" for part in inner) if inner else [name]


def _kind(value: Any) -> str:
    return "null" if value is None else f"of type {type(value).__name__}"

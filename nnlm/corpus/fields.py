"""The text of a structured record, as `input.text_field` names it."""

from collections.abc import Iterator
from typing import Any

from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.records import Records, Reject, missing_field
from nnlm.errors import NnlmError

_ABSENT = object()


class FieldPicker:
    """Collects a batch of records, setting aside those that have no text."""

    def __init__(self, source: str, names: list[str]) -> None:
        self._source, self._names = source, names
        self._texts: list[str] = []
        self._lines: list[int] = []
        self._found: set[str] = set()
        self.rejects: list[Reject] = []
        self.characters = 0

    def add(self, line: int, record: Any) -> None:
        values = {name: _look_up(record, name) for name in self._names}
        present = {name: value for name, value in values.items() if value is not _ABSENT}
        self._found.update(present)
        texts = [value for value in present.values() if value is not None]
        if not present:
            detail = missing_field(self._names, list(_field_names(record)))
            self.rejects.append(Reject(line, "missing field", detail))
        elif not texts or not all(isinstance(text, str) for text in texts):
            kinds = (f"{name} is {_kind(value)}" for name, value in present.items())
            self.rejects.append(Reject(line, "not a string", ", ".join(kinds)))
        else:
            self.add_text(line, "\n".join(texts))

    def add_text(self, line: int, text: str) -> None:
        try:
            size = len(text.encode())
        except UnicodeEncodeError:
            self.rejects.append(Reject(line, "bad encoding", "half of a surrogate pair"))
            return
        if size > MAX_RECORD_BYTES:
            raise NnlmError(
                f"{self._source}, line {line}: a record may hold {MAX_RECORD_BYTES >> 20} MB at most."
            )
        self._texts.append(text)
        self._lines.append(line)
        self.characters += len(text)

    def take(self, last_line: int) -> Records:
        """What was collected since the last call."""
        batch = Records.of(self._texts, self._lines, last_line, self.rejects, self._found)
        self._texts, self._lines, self.rejects, self.characters = [], [], [], 0
        return batch


def _look_up(record: Any, name: str) -> Any:
    if not isinstance(record, dict):
        return _ABSENT
    if name in record:
        return record[name]
    outer, dot, inner = name.partition(".")
    return _look_up(record.get(outer), inner) if dot else _ABSENT


def _field_names(record: Any, depth: int = 3) -> Iterator[str]:
    for name, value in record.items() if isinstance(record, dict) else ():
        inner = list(_field_names(value, depth - 1)) if depth else []
        yield from (f"{name}.{part}" for part in inner) if inner else [name]


def _kind(value: Any) -> str:
    return "null" if value is None else f"of type {type(value).__name__}"

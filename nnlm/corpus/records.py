"""What readers give: batches of records, with those that had to be set aside."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa

from nnlm.arrays.spans import offsets_of

if TYPE_CHECKING:
    from nnlm.settings.corpus import InputSettings

BAD_ENCODING, CORRUPT = "bad encoding", "corrupt file"
MISSING_FIELD, NOT_A_STRING = "missing field", "not a string"


@dataclass(frozen=True)
class Reading:
    """The `input` settings that decide what a file's records are."""

    format: str | None
    encoding: str | None
    text_field: list[str]
    document: str

    @classmethod
    def from_settings(cls, settings: "InputSettings") -> Self:
        return cls(settings.format, settings.encoding, settings.text_field, settings.document)


class Reject(NamedTuple):
    line: int
    reason: str
    detail: str
    records: int = 1
    """More than one where a whole file, or the rest of one, was set aside."""


class UnreadableFile(Exception):
    """Nothing that was read from this file can be trusted."""

    def __init__(self, reason: str, detail: str, records: int | None = None) -> None:
        super().__init__(detail)
        self.reason, self.detail, self.records = reason, detail, records

    @property
    def reject(self) -> Reject:
        return Reject(1, self.reason, self.detail, self.records or 1)


class NotText(Exception):
    """The file holds binary data, and its name promised nothing else."""


@dataclass
class Records:
    texts: pa.Array
    """`large_string`."""
    lines: np.ndarray
    """The line on which each record starts, counted from 1 at the start of the split."""
    last_line: int
    """How many lines of the split have been read by now."""
    rejects: list[Reject] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)
    """Names of fields that were seen: all of those in `input.text_field`, and some others."""

    @classmethod
    def of(
        cls,
        texts: list[bytes],
        lines: list[int],
        last_line: int,
        rejects: list[Reject],
        fields: Iterable[str] = (),
    ) -> Self:
        """From texts that are valid UTF-8."""
        offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
        array = binary_array(b"".join(texts), offsets).view(pa.large_string())
        return cls(array, np.array(lines, np.int64), last_line, rejects, set(fields))

    @classmethod
    def validated(cls, raw: pa.Array, lines: np.ndarray, last_line: int) -> Self:
        """From `large_binary`, setting aside each text that is not UTF-8."""
        try:
            return cls(raw.cast(pa.large_string()), lines, last_line)
        except pa.ArrowInvalid:
            texts, kept, rejects = [], [], []
        for line, text in zip(lines.tolist(), raw.to_pylist(), strict=True):
            try:
                text.decode()
            except UnicodeDecodeError as error:
                rejects.append(bad_encoding(line, text[: error.start].decode()))
            else:
                texts.append(text)
                kept.append(line)
        return cls.of(texts, kept, last_line, rejects)


def binary_array(data: bytes | bytearray, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def bad_encoding(line: int, before: str) -> Reject:
    where = f"after {before[-20:]!r}" if before else "at its start"
    return Reject(line, BAD_ENCODING, f"a broken character {where}, or a wrong input.encoding")


def missing_field(wanted: list[str], found: list[str]) -> str:
    listed = ", ".join(repr(name[:40]) for name in found[:20]) or "none"
    return f"input.text_field names {', '.join(map(repr, wanted))}, but the fields are {listed}"

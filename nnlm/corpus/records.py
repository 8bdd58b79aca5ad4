"""What readers give: batches of records, with those that had to be set aside."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa

from nnlm.arrays.spans import offsets_of
from nnlm.errors import NnlmError

if TYPE_CHECKING:
    from nnlm.settings.corpus import InputSettings

BAD_ENCODING, CORRUPT, TRUNCATED = "bad encoding", "corrupt file", "truncated file"
MISSING_FIELD, NOT_A_STRING, BROKEN_ROW = "missing field", "not a string", "broken row"


@dataclass(frozen=True)
class Reading:
    """The `input` settings that decide what a file's records are."""

    format: str | None = None
    encoding: str | None = None
    text_field: Sequence[str | int] = ("text",)
    document: str = "line"
    columns: str | Sequence[int] = "auto"
    markup: str = "auto"
    unwrap: str | bool = "auto"

    @classmethod
    def from_settings(cls, settings: "InputSettings", tokenizer: str) -> Self:
        values = settings.model_dump(include={field.name for field in fields(cls)})
        if tokenizer == "whitespace":  # Its tokens and its lines are meant as they stand.
            as_it_is = {"markup": "keep", "unwrap": False}
            values |= {name: value for name, value in as_it_is.items() if values[name] == "auto"}
        return cls(**values)

    @property
    def field_names(self) -> list[str]:
        return list(map(str, self.text_field))


class Reject(NamedTuple):
    line: int
    reason: str
    detail: str
    records: int = 1
    """More than one where a whole file, or the rest of one, was set aside."""


CUT_ARCHIVE = Reject(1, TRUNCATED, "the archive breaks off")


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
    layout: str = ""
    """How the file is read, in words."""
    is_one_document: bool = False
    cleaned: int = 0
    """How many texts lost markup."""
    columns: pa.Table | None = None
    """All fields of the texts' records and then of the rejected ones, if they were asked for."""
    filtered_out: int = 0
    """How many rows were passed over because `nnlm filter` did not keep them."""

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


def ambiguous(source: str, doubt: str, line: str, readings: dict[str, str]) -> NnlmError:
    """`readings` tells what each setting would give."""
    listed = "".join(f"\n  {setting}  {result}" for setting, result in readings.items())
    return NnlmError(f"{source}: {doubt}:\n  {excerpt(line)!r}\nChoose with --set:{listed}")


def excerpt(text: str, length: int = 100) -> str:
    return text if len(text) <= length else text[:length] + "…"

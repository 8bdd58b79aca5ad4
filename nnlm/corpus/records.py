"""What readers give: batches of records, with those that had to be set aside."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from nnlm.corpus.settings import InputSettings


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
    """More than one where a whole file was set aside."""


class UnreadableFile(Exception):
    """Nothing that was read from this file can be trusted."""

    def __init__(self, reason: str, detail: str, records: int = 1) -> None:
        super().__init__(detail)
        self.reject = Reject(1, reason, detail, max(records, 1))


class NotText(UnreadableFile):
    """The file holds binary data."""


@dataclass
class Records:
    texts: pa.Array
    """`large_string`."""
    lines: np.ndarray
    """The line on which each record starts, counted from 1 at the start of the piece."""
    last_line: int
    """How many lines of the piece have been read by now."""
    rejects: list[Reject] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)
    """Those of `input.text_field` that some record had."""

    @classmethod
    def of(
        cls,
        texts: list[str],
        lines: list[int],
        last_line: int,
        rejects: list[Reject],
        fields: Iterable[str] = (),
    ) -> Self:
        array = pa.array(texts, pa.large_string())
        return cls(array, np.array(lines, np.int64), last_line, rejects, set(fields))


def missing_field(wanted: list[str], found: list[str]) -> str:
    listed = ", ".join(repr(name[:40]) for name in found[:20]) or "none"
    return f"input.text_field is {', '.join(map(repr, wanted))}, but the fields are {listed}"

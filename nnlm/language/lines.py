"""Scoring the lines of files: their total, and a row for each as soon as it is known."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from io import BufferedReader, RawIOBase
from itertools import chain, count, groupby
from pathlib import Path
from typing import Any, cast

import numpy as np

from nnlm.corpus.files import SourceFile
from nnlm.corpus.serial import Batch, SerialReader
from nnlm.errors import MissingPath, NnlmError
from nnlm.language.figures import TOKENS, as_score, as_table, figures_of
from nnlm.language.model import Document, LanguageModel
from nnlm.language.texts import Text

Row = dict[str, Any]
_STANDARD_INPUT = ("-", "/dev/stdin")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")


@dataclass
class LineScores:
    model: LanguageModel
    per_line: bool = False
    per_token: bool = False
    bos: bool = True
    eos: bool = True
    _sums: np.ndarray = field(default_factory=lambda: np.zeros(5))
    _set_aside: dict[str, Any] = field(default_factory=dict)

    def of_lines(self, lines: Iterable[Text], is_one_document: bool) -> Iterator[Row]:
        """There are rows only if they were asked for."""
        return self._add(lines, count(1), Document() if is_one_document and self.bos else None)

    def of_files(
        self, place: str, settings: dict[str, Any], text_field: str | Sequence[str] | None
    ) -> Iterator[Row]:
        """`place` may also be a pipe, or `-` for standard input."""
        settings = settings | ({"input.text_field": text_field} if text_field else {})
        with _as_pipe(place) as pipe:
            if pipe and text_field:  # A pipe has no name to say which kind of table it is.
                settings["input.format"] = "json" if _JSON_START.match(pipe.peek()) else "csv"
            reader = SerialReader(settings)
            files = [] if pipe else map(reader.read, _files(reader, place))
            batches = reader.read_stream(pipe, place) if pipe else chain.from_iterable(files)
            for source, of_source in groupby(batches, lambda batch: batch.source):
                if text_field and not (reader.tally.fields or reader.tally.dropped):
                    raise NnlmError(f"{source} is plain text, with no fields. Leave --field out.")
                yield from ({"source": source} | row for row in self._of_file(of_source))
        self._set_aside = reader.finish()

    def _of_file(self, batches: Iterable[Batch]) -> Iterator[Row]:
        document = Document()
        for texts, lines, is_one_document, _ in batches:
            yield from self._add(texts, map(int, lines), document if is_one_document else None)

    def total(self) -> dict[str, Any]:
        """Of the lines that have been gone through."""
        if not self._sums[TOKENS]:
            raise NnlmError("There is no text to score.")
        return {**as_score(figures_of(self._sums)), **self._set_aside}

    def _add(
        self, texts: Iterable[Text], lines: Iterator[int], document: Document | None
    ) -> Iterator[Row]:
        for scored in self.model.score(texts, self.bos, self.eos, document):
            sums = scored.sums()
            self._sums += sums.sum(axis=0)
            if self.per_line or self.per_token:
                rows = [{"line": next(lines)} | row for row in as_table(sums).to_pylist()]
                for row, tokens in zip(
                    rows, scored.by_token() if self.per_token else (), strict=False
                ):
                    row["by_token"] = tokens
                yield from (row if row["tokens"] else row | {"tokens": 0, "oov": 0} for row in rows)


def _files(reader: SerialReader, place: str) -> Iterable[SourceFile]:
    try:
        return reader.files(place)
    except MissingPath as error:
        raise NnlmError(
            f"{error}\nFor a text itself: `echo TEXT | nnlm score OUT -`, or `run.score(text)`."
        ) from None


def is_pipe(place: str) -> bool:
    return place in _STANDARD_INPUT or Path(place).is_fifo()


def _as_pipe(place: str) -> AbstractContextManager[BufferedReader | None]:
    if place in _STANDARD_INPUT:
        return BufferedReader(cast(RawIOBase, sys.stdin.buffer))
    return open(place, "rb") if is_pipe(place) else nullcontext()

"""Reading anyone's ARPA file, from start to end, in memory that follows its vocabulary alone."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from nnlm.arrays.hash_table import NUMBERED_WORD, hash_table
from nnlm.corpus.content import Content
from nnlm.corpus.files import SourceFile
from nnlm.corpus.records import NotText, UnreadableFile
from nnlm.corpus.splits import InputSplit
from nnlm.errors import NnlmError, NotArpa
from nnlm.ids.special import BOS, EOS, FIRST_WORD, SPECIAL_TOKENS, UNK, unknown_word
from nnlm.ngram.arpa_lines import LOG_ZERO, NO_ID, Lines, ids_of, parse_lines
from nnlm.ngram.model_tables import ModelRows

HIGHEST_ORDER = 64
# IRSTLM's rounding lifts a certain word this far above 1.
ROUNDING = 1e-3
# As in KenLM, for a file without `<unk>`.
LOG_MISSING_UNKNOWN = -100.0
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_SECOND_FIELD = re.compile(rb"^[ \t]*[^ \t\n]+[ \t]+([^ \t\n]+)", re.MULTILINE)
_LINES_BEFORE_DATA = 10_000


class ArpaReader:
    """It reads the header and the unigrams when it is made. Ids follow the file's order."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self._blocks, self._block, self._at, self._line = self._line_blocks(), b"", 0, 1
        self.counts = self._read_header()
        self.words, self.unigrams, self._ids = self._read_unigrams()
        """The first words are `SPECIAL_TOKENS`, however the file spells the unknown one."""

    def rows(self) -> Iterator[tuple[ModelRows, np.ndarray]]:
        """From the bigrams on, some thousands at a time, with their line numbers.

        Those that no sentence can hold, such as `</s> <s>`, are left out.
        """
        for order in range(2, len(self.counts) + 1):
            for lines, _ in self._section(order):
                words = ids_of(self._ids, lines.keys.ravel()).reshape(order, -1)
                self._refuse(lines.numbers[(words == NO_ID).any(0)], "a word is not in the 1-grams")
                rows = ModelRows(list(words), lines.log_probs, lines.log_backoffs)
                is_possible = ~((words[1:] == BOS).any(0) | (words[:-1] == EOS).any(0))
                kept = slice(None) if is_possible.all() else is_possible
                yield rows.take(kept), lines.numbers[kept]
        self._expect("\\end\\")

    def flaw(self, ngram: list[int], *, is_repeated: bool) -> NnlmError:
        """The error for an n-gram that stands twice, or without its context. It reads anew."""
        lines = [
            line
            for rows, numbers in ArpaReader(self.file).rows()
            if len(rows.words) == len(ngram)
            for line in numbers[(np.stack(rows.words, 1) == ngram).all(1)].tolist()
        ]
        *context, word = self.words.take(ngram).to_pylist()
        fault = (
            f"line {lines[0]} has {' '.join([*context, word])!r} too"
            if is_repeated
            else f"its context {' '.join(context)!r} is not in the {len(context)}-grams"
        )
        return self._error(lines[-1], fault)

    def _read_header(self) -> list[int]:
        while (text := self._next_line()) != "\\data\\":
            if text in ("iARPA", "qARPA"):
                raise self._error(self._line - 1, f"this is {text}; IRSTLM's compile-lm makes ARPA")
            if text is None or self._line > _LINES_BEFORE_DATA:
                raise NotArpa(f"{self.file.source} is no ARPA file: it has no \\data\\ line.")
        counts = list[int]()
        while found := _COUNT.fullmatch(self._peek_line() or ""):
            if int(found[1]) != len(counts) + 1 or len(counts) == HIGHEST_ORDER:
                raise self._error(
                    self._line, f"orders must rise from 1, to {HIGHEST_ORDER} at most"
                )
            counts.append(int(found[2]))
            self._next_line()
        if not counts or not counts[0]:
            raise self._error(self._line, "`ngram 1=` and the number of words must come before it")
        return counts

    def _read_unigrams(self) -> tuple[pa.Array, ModelRows, np.ndarray]:
        found, texts = zip(*self._section(1), strict=True)
        keys, log_probs, log_backoffs, numbers = (
            np.concatenate(column, axis=None) for column in list(zip(*found, strict=True))[:4]
        )
        self._refuse(np.delete(numbers, np.unique(keys, return_index=True)[1]), "a repeated word")
        fields = chain.from_iterable(map(_SECOND_FIELD.findall, texts))
        words = [field.decode(errors="surrogateescape") for field in fields]
        is_damaged = [bool(re.search("[\udc80-\udcff]", word)) for word in words]
        self._refuse(numbers[is_damaged], "bytes that are not text; save the file as UTF-8")

        specials = {unknown_word(words): UNK, SPECIAL_TOKENS[BOS]: BOS, SPECIAL_TOKENS[EOS]: EOS}
        ids = np.array([specials.get(word, NO_ID) for word in words])
        if EOS not in ids:
            raise self._error(self._line, "the 1-grams end without </s>")
        ordinary = [word for word in words if word not in specials]
        ids[ids == NO_ID] = FIRST_WORD + np.arange(len(ordinary))
        values = np.zeros((2, FIRST_WORD + len(ordinary)), np.float32)
        values[0, [UNK, BOS]] = LOG_MISSING_UNKNOWN, LOG_ZERO
        values[:, ids] = log_probs, log_backoffs
        unigrams = ModelRows([np.arange(values.shape[1], dtype=np.int32)], *values)
        return (
            pa.array([*SPECIAL_TOKENS, *ordinary]),
            unigrams,
            hash_table(NUMBERED_WORD, keys, ids),
        )

    def _section(self, order: int) -> Iterator[tuple[Lines, bytes]]:
        """With true line numbers, and with their text if they are unigrams."""
        expected, rows = self.counts[order - 1], 0
        if not expected and self._peek_line() != f"\\{order}-grams:":
            return
        self._expect(f"\\{order}-grams:")
        while (text := self._peek_line()) and not text.startswith("\\"):
            lines = parse_lines(np.frombuffer(self._block, np.uint8), self._at, order)
            if not lines.taken:
                shape = f"a number, {order} word{'s' * (order > 1)} and perhaps a second number"
                raise self._error(self._line, f"{text[:80]!r} is not {shape}")
            lines = lines._replace(numbers=lines.numbers.astype(np.int64) + self._line)
            self._refuse(lines.numbers[lines.log_probs > ROUNDING], "a probability above 1")
            self._refuse(lines.numbers[expected - rows :], f"the header lists only {expected:,}")
            np.minimum(lines.log_probs, 0, out=lines.log_probs)
            taken = self._block[self._at : lines.end] if order == 1 else b""
            self._at, self._line = lines.end, self._line + lines.taken
            rows += len(lines.numbers)
            yield lines, taken
        if rows < expected:
            ending = "the section ends" if text else "the file breaks off"
            raise self._error(self._line, f"{ending} after {rows:,} of {expected:,} {order}-grams")

    def _line_blocks(self) -> Iterator[bytes]:
        try:
            yield from map(bytes, Content(InputSplit(self.file), None, True).line_blocks())
        except EOFError:
            raise self._error(self._line, "the compressed file breaks off") from None
        except NotText:
            raise NotArpa(
                f"{self.file.source} is no ARPA file: it is not text. A binary model cannot be "
                "read, so give the ARPA file that it was made from."
            ) from None
        except UnreadableFile as error:
            raise self._error(self._line, error.reject.detail) from None

    def _peek_line(self) -> str | None:
        """The next line that is not blank, or None at the end of the file."""
        while True:
            if self._at == len(self._block):
                self._block, self._at = next(self._blocks, b""), 0
                if not self._block:
                    return None
            end = self._block.index(b"\n", self._at)
            if text := self._block[self._at : end].strip():
                return text.decode(errors="replace")
            self._at, self._line = end + 1, self._line + 1

    def _next_line(self) -> str | None:
        if text := self._peek_line():
            self._at, self._line = self._block.index(b"\n", self._at) + 1, self._line + 1
        return text

    def _expect(self, heading: str) -> None:
        if (text := self._peek_line()) != heading:
            found = f"found {text[:80]!r}" if text else "the file breaks off"
            raise self._error(self._line, f"expected {heading}, but {found}")
        self._next_line()

    def _refuse(self, lines: np.ndarray, fault: str) -> None:
        if len(lines):
            raise self._error(int(lines[0]), fault)

    def _error(self, line: int, fault: str) -> NnlmError:
        return NnlmError(f"{self.file.source}, line {line}: {fault}.")

"""An input split as UTF-8 with plain newlines, and the start of its file, which tells the layout.

Damaged bytes stay invalid, so that each format can set aside just the record that holds them.
"""

import codecs
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.markup import without_colours
from nnlm.corpus.records import NotText, UnreadableFile
from nnlm.corpus.splits import InputSplit, raw_blocks
from nnlm.store.encodings import UTF8, as_utf8, detect_encoding, is_plain_ascii, marked_encoding

UNKNOWN_ENCODING = "unknown encoding"
# The head is the longer size where the shorter holds only a few lines.
HEAD_BYTES, LONG_HEAD_BYTES, FEW_LINES, HEAD_ROWS = 64 << 10, 1 << 20, 8, 200
# Each split of a file looks for the file's encoding at its start, but no further than this.
ENCODING_BLOCKS = 32


class Head(NamedTuple):
    """The start of a file. It is the same for every split, so all of them decide alike."""

    text: str
    lines: list[str]
    """Whole lines."""
    rows: list[str]
    """The first of those that are not blank."""

    def has_versions(self) -> bool:
        """Whether most lines are another version of the one before, as in a list of candidates."""
        pairs = list(pairwise(row[:80] for row in self.rows[:20]))
        return sum(SequenceMatcher(None, *pair).ratio() >= 0.7 for pair in pairs) > len(pairs) / 2


class Content:
    """It can be gone through once."""

    def __init__(self, split: InputSplit, encoding: str | None, keeps_markup: bool) -> None:
        self.split, self.source = split, split.file.source
        self._keeps_markup, self.encoding = keeps_markup, encoding
        """None while all is ASCII."""
        self.detail = ""
        """What its reader made of it, such as the column that it took."""
        self.keeps_rows = False
        """Whether its reader is to give each record's other fields too."""
        if split.end is not None:
            self.encoding, self.head = _file_start(split.file, encoding, keeps_markup)
        self._blocks = self._text_blocks()

    @cached_property
    def head(self) -> Head:
        start, size = self._peek(HEAD_BYTES), HEAD_BYTES
        if len(start) > size and start.count(b"\n", 0, size) < FEW_LINES:
            start, size = self._peek(LONG_HEAD_BYTES), LONG_HEAD_BYTES
        text = self._as_text(start[:size])
        lines = text.split("\n")[: -1 if len(start) > size else None]
        return Head(text, lines, list(islice(filter(str.strip, lines), HEAD_ROWS)))

    def _peek(self, size: int) -> bytes:
        """More than this many bytes, if there are. They are then the first block."""
        start = b""
        try:
            while len(start) <= size and (block := next(self._blocks, None)) is not None:
                start += block
        except EOFError:
            self._blocks = _breaking_off()
        self._blocks = chain([start], self._blocks)
        return start

    def blocks(self) -> Iterator[bytes]:
        """They end anywhere, even inside a character."""
        return self._blocks

    def line_blocks(self) -> Iterator[bytearray]:
        """Blocks that end with a newline."""
        pending = bytearray()
        for block in self._blocks:
            end = block.rfind(b"\n") + 1
            check_record_size(
                len(pending) + (block.find(b"\n") if end else len(block)), self.source
            )
            if end:
                pending += memoryview(block)[:end]
                yield pending
                pending = bytearray()
            pending += memoryview(block)[end:]
        if pending:
            yield pending + b"\n"

    def line_lists(self) -> Iterator[list[str]]:
        """Lines without their ends, with lone surrogates for damaged bytes."""
        return (self._as_text(block).split("\n")[:-1] for block in self.line_blocks())

    def whole_text(self) -> str:
        data = bytearray()
        for block in self._blocks:
            data += block
            check_record_size(len(data), self.source)
        return self._as_text(data)

    def record_blocks(self, opener: re.Pattern[bytes]) -> Iterator[tuple[int, str, int]]:
        """The records that start in this split, where each starts on a line that `opener` finds.

        `opener` begins with the newline before that line. Each block comes with the number of its
        first line, and that of the split's last line so far.
        """
        pending, line, last_line, has_begun = bytearray(), 1, 0, not self.split.start
        for block in self.line_blocks():
            if starts := [found.start() for found in opener.finditer(b"\n" + block)]:
                skipped = 0 if has_begun else starts[0]  # The split before reads on to here.
                line = line if has_begun else last_line + 1 + block.count(b"\n", 0, skipped)
                done = pending + block[skipped : starts[-1]]
                after = line + done.count(b"\n")
                yield line, self._as_text(done), after - 1
                pending, line, has_begun = block[starts[-1] :], after, True
            elif has_begun:
                pending += block
            check_record_size(len(pending), self.source)
            last_line += block.count(b"\n")
        if has_begun and self.split.end is not None:
            rest = InputSplit(self.split.file, self.split.end, self.split.file.size + 1)
            for block in Content(rest, self.encoding, self._keeps_markup).line_blocks():
                found = opener.search(b"\n" + block)
                pending += block[: found.start() if found else None]
                check_record_size(len(pending), self.source)
                if found:
                    break
        yield line, self._as_text(pending), last_line

    def _as_text(self, data: bytes | bytearray) -> str:
        """Colour codes go first, since they would hide an id or a tag."""
        text = data.decode(errors="surrogateescape")
        return text if self._keeps_markup else without_colours(text)

    def _text_blocks(self) -> Iterator[bytes]:
        after_return = False
        for index, block in enumerate(filter(None, self._utf8_blocks())):
            if not index and not self.split.start:
                block = block.removeprefix(codecs.BOM_UTF8)
            if after_return:
                block = block.removeprefix(b"\n")
            after_return = block.endswith(b"\r")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block

    def _utf8_blocks(self) -> Iterator[bytes]:
        blocks = raw_blocks(self.split)
        for index, block in enumerate(blocks):
            if not index and not self.split.start:
                self.encoding = marked_encoding(block) or self.encoding
            if not self.encoding and is_plain_ascii(block):
                yield block
                continue
            self.encoding = self.encoding or self._detect(block)
            try:
                yield from as_utf8(chain([block], blocks), self.encoding)
            except UnicodeError as error:
                detail = f"it does not fit input.encoding ({self.encoding}): {error}"
                raise UnreadableFile(UNKNOWN_ENCODING, detail) from None

    def _detect(self, block: bytes) -> str:
        if encoding := detect_encoding(block)[0]:
            return encoding
        if not self.split.file.named_format:
            raise NotText
        detail = "its encoding cannot be told; name it in input.encoding"
        raise UnreadableFile(UNKNOWN_ENCODING, detail)


@lru_cache(maxsize=8)
def _file_start(file: SourceFile, encoding: str | None, keeps_markup: bool) -> tuple[str, Head]:
    whole = Content(InputSplit(file), encoding, keeps_markup)
    head = whole.head
    for _ in islice(whole.blocks(), ENCODING_BLOCKS):
        if whole.encoding:
            break
    return whole.encoding or UTF8, head


def _breaking_off() -> Iterator[bytes]:
    yield b""
    raise EOFError

"""An input split of a file as UTF-8 with plain newlines. Every format but Parquet starts here.

Damaged bytes stay invalid, so that each format can set aside just the record that holds them.
"""

import codecs
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice

from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import check_record_size
from nnlm.corpus.records import NotText, UnreadableFile
from nnlm.corpus.splits import InputSplit, raw_blocks
from nnlm.store.encodings import (
    UTF8,
    as_utf8,
    has_ascii_newlines,
    is_plain_ascii,
    prose_encoding,
)

UNKNOWN_ENCODING = "unknown encoding"
# Each split of a file looks for the file's encoding at its start, but no further than this.
HEAD_BLOCKS = 32


def line_lists(split: InputSplit, encoding: str | None) -> Iterator[list[str]]:
    """Lines without their ends, with lone surrogates for damaged bytes."""
    for block in line_blocks(split, encoding):
        yield block.decode(errors="surrogateescape").split("\n")[:-1]


def line_blocks(split: InputSplit, encoding: str | None) -> Iterator[bytearray]:
    """Blocks that end with a newline."""
    pending = bytearray()
    for block in text_blocks(split, encoding):
        end = block.rfind(b"\n") + 1
        line_bytes = len(pending) + (block.find(b"\n") if end else len(block))
        check_record_size(line_bytes, split.file.source)
        if end:
            pending += memoryview(block)[:end]
            yield pending
            pending = bytearray()
        pending += memoryview(block)[end:]
    if pending:
        yield pending + b"\n"


def text_blocks(split: InputSplit, encoding: str | None) -> Iterator[bytes]:
    """Blocks that end anywhere, even inside a character."""
    after_return = False
    for index, block in enumerate(filter(None, _utf8_blocks(split, encoding))):
        if not index and not split.start:
            block = block.removeprefix(codecs.BOM_UTF8)
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _utf8_blocks(split: InputSplit, encoding: str | None) -> Iterator[bytes]:
    if split.end is not None:
        encoding = encoding or _encoding_at_start(split.file)
        if not has_ascii_newlines(encoding):  # Then the first split reads the whole file.
            if split.start:
                return
            split = InputSplit(split.file)
    blocks = raw_blocks(split)
    for block in blocks:
        if encoding or not is_plain_ascii(block):
            encoding = encoding or _encoding_of(block, split.file)
            try:
                yield from as_utf8(chain([block], blocks), encoding)
            except UnicodeError as error:
                detail = f"it does not fit input.encoding ({encoding}): {error}"
                raise UnreadableFile(UNKNOWN_ENCODING, detail) from None
        else:
            yield block


@lru_cache(maxsize=8)
def _encoding_at_start(file: SourceFile) -> str:
    head = islice(raw_blocks(InputSplit(file)), HEAD_BLOCKS)
    return next((_encoding_of(block, file) for block in head if not is_plain_ascii(block)), UTF8)


def _encoding_of(block: bytes, file: SourceFile) -> str:
    if encoding := prose_encoding(block):
        return encoding
    if not file.named_format:
        raise NotText
    raise UnreadableFile(UNKNOWN_ENCODING, "its encoding cannot be told; name it in input.encoding")

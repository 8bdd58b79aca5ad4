"""A piece is what one reader takes: a whole file, or the lines that start in a range of bytes."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, NamedTuple

import pyarrow as pa

from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import MAX_EXPANDED_BYTES, MAX_EXPANSION
from nnlm.corpus.records import UnreadableFile
from nnlm.errors import NnlmError

BLOCK_BYTES = 1 << 20
_OPENERS = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


class Piece(NamedTuple):
    file: SourceFile
    start: int = 0
    end: int | None = None


def open_file(file: SourceFile) -> IO[bytes]:
    location = file.location
    if location.is_local:  # Arrow cannot open a name that is not UTF-8.
        return open(location.path, "rb")
    return location.filesystem.open_input_file(location.path)


def raw_blocks(piece: Piece) -> Iterator[bytes]:
    """The piece's bytes, decompressed. Raises `EOFError` after the last ones of a cut-off file."""
    with open_file(piece.file) as stream:
        if piece.file.compression and piece.file.size:
            yield from _expanded(stream, piece.file)
        else:
            yield from _whole_lines(stream, piece.start, piece.end)


def _whole_lines(stream: IO[bytes], start: int, end: int | None) -> Iterator[bytes]:
    """From just after the first newline at `start - 1` or later, through that at `end - 1`."""
    position = max(start - 1, 0)
    stream.seek(position)
    begun = start == 0
    while block := stream.read(BLOCK_BYTES):
        first = 0 if begun else block.find(b"\n") + 1
        last = 0 if end is None else block.find(b"\n", max(end - 1 - position, 0)) + 1
        begun = begun or first > 0
        position += len(block)
        if begun and (owned := block[first : last or None]):
            yield owned
        if last or (not begun and end is not None and position >= end):
            return


def _expanded(stream: IO[bytes], file: SourceFile) -> Iterator[bytes]:
    limit = max(MAX_EXPANDED_BYTES, MAX_EXPANSION * file.size)
    block, size = bytearray(), 0
    with ExitStack() as stack:
        if file.compression == "zstd":
            # A failed read loses what it had decoded, so take no more than one zstd block.
            read, step = stack.enter_context(pa.CompressedInputStream(stream, "zstd")).read, 1 << 14
        else:
            read, step = stack.enter_context(_OPENERS[str(file.compression)](stream)).read1, 1 << 18
        try:
            while data := read(step):
                block += data
                size += len(data)
                if size > limit:
                    raise NnlmError(
                        f"{file.source} expands to over {limit >> 20} MB, more than "
                        f"{MAX_EXPANSION} times its size. If it is real text, unpack it first."
                    )
                if len(block) >= BLOCK_BYTES:
                    yield bytes(block)
                    block.clear()
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if not isinstance(error, EOFError) and "Truncated" not in str(error):
                raise UnreadableFile(
                    "corrupt file", f"not valid {file.compression}: {error}"
                ) from None
            yield bytes(block)
            raise EOFError from None
    yield bytes(block)

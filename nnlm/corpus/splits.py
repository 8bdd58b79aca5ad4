"""An input split: a whole file, or the lines that start in a range of bytes."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

import pyarrow as pa

from nnlm.corpus.files import SourceFile
from nnlm.corpus.limits import Expansion, check_expansion
from nnlm.corpus.records import CORRUPT, UnreadableFile
from nnlm.errors import NnlmError

BLOCK_BYTES, REQUEST_BYTES = 1 << 20, 4 << 20
_STORE_FAILURE = re.compile("AWS Error|google::cloud|Azure Error|HDFS")
_CUT_OFF = (EOFError, tarfile.ReadError)
_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}


class Member(NamedTuple):
    """A file in an archive, which can be read once and only until the next one is taken."""

    stream: IO[bytes]
    expansion: Expansion
    """Of the outermost archive."""


class InputSplit(NamedTuple):
    file: SourceFile
    start: int = 0
    end: int | None = None
    member: Member | None = None

    def expansion(self) -> Expansion:
        return self.member.expansion if self.member else Expansion(self.file.source, self.file.size)


@contextmanager
def random_access(split: InputSplit) -> Iterator[IO[bytes]]:
    """For the formats that are not read from start to end."""
    if not (split.member or split.file.compression):
        with _open(split.file) as stream:
            yield stream
        return
    with tempfile.TemporaryFile(prefix="nnlm-") as copy:
        copy.writelines(raw_blocks(split))
        copy.seek(0)
        yield copy


def _open(file: SourceFile) -> IO[bytes]:
    location = file.location
    try:
        if location.is_local:  # Arrow cannot open a name that is not UTF-8.
            return open(location.path, "rb")
        # Each read is a request to the store, and decompressors read a few kilobytes at a time.
        return io.BufferedReader(location.filesystem.open_input_file(location.path), REQUEST_BYTES)
    except FileNotFoundError:
        raise NnlmError(
            f"{file.source} is gone, or the executors do not see the same files as the driver."
        ) from None
    except PermissionError:
        raise NnlmError(f"Cannot read {file.source}: permission denied.") from None


def raw_blocks(split: InputSplit) -> Iterator[bytes]:
    """The split's bytes, decompressed. Raises `EOFError` after the last ones of a cut-off file."""
    with split.member.stream if split.member else _open(split.file) as stream:
        if split.member or (split.file.compression and split.file.size):
            yield from _expanded(stream, split)
        else:
            yield from _whole_lines(stream, split)


def _whole_lines(stream: IO[bytes], split: InputSplit) -> Iterator[bytes]:
    """From just after the first newline at `start - 1` or later, through that at `end - 1`."""
    file, start, end, _ = split
    position = max(start - 1, 0)
    stream.seek(position)
    begun = start == 0
    size = min(BLOCK_BYTES, file.size + 1)  # A read allocates all that it asks for.
    while block := stream.read(size):
        first = 0 if begun else block.find(b"\n") + 1
        last = 0 if end is None else block.find(b"\n", max(end - 1 - position, 0)) + 1
        begun = begun or first > 0
        position += len(block)
        if begun and (owned := block[first : last or None]):
            yield owned
        if last or (not begun and end is not None and position >= end):
            return


def _expanded(stream: IO[bytes], split: InputSplit) -> Iterator[bytes]:
    file, kind = split.file, split.file.compression if split.file.size else None
    if kind in _OPENERS:
        read = partial(_OPENERS[kind](stream).read1, BLOCK_BYTES)
    else:  # A read that fails loses what it had decoded, so take little.
        read = partial((pa.CompressedInputStream(stream, kind) if kind else stream).read, 1 << 14)
    block, size = bytearray(), 0
    try:
        while data := read():
            block += data
            if kind and split.member:
                split.member.expansion.add(len(data))
            if len(block) >= BLOCK_BYTES:
                size += len(block)
                check_expansion(stream.tell() if kind else size, size, file.source)
                yield bytes(block)
                block.clear()
    except (*_CUT_OFF, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, _CUT_OFF) or "Truncated" in str(error):
            yield bytes(block)
            raise EOFError from None
        raise corrupt(error, kind or "zip") from None
    yield bytes(block)


def corrupt(error: Exception, kind: str) -> Exception:
    """Libraries raise `OSError` for bad data too, but a failing disk or store is worth a retry."""
    if getattr(error, "errno", None) or _STORE_FAILURE.search(str(error)):
        return error
    return UnreadableFile(CORRUPT, f"not valid {kind}: {error}")

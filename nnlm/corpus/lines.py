"""A piece of a file as batches of valid UTF-8 lines. Every format but Parquet starts here."""

import codecs
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from nnlm.corpus.encodings import Transcoder, detect_encoding, is_plain_ascii, is_wide
from nnlm.corpus.limits import MAX_RECORD_BYTES
from nnlm.corpus.pieces import Piece, raw_blocks
from nnlm.corpus.records import NotText, Records, Reject, UnreadableFile
from nnlm.errors import NnlmError

BAD_BYTES = "bad encoding"


def read_line_batches(piece: Piece, encoding: str | None) -> Iterator[Records]:
    """Each line, with its newline, as a record. A damaged line is set aside."""
    decoding = _Decoding(piece, encoding)
    pending, last_line = bytearray(), 0
    try:
        for block in _with_plain_newlines(decoding.blocks()):
            end = block.rfind(b"\n") + 1
            if len(pending) + (block.find(b"\n") if end else len(block)) > MAX_RECORD_BYTES:
                raise NnlmError(
                    f"{piece.file.source} has a line of over {MAX_RECORD_BYTES >> 20} MB, which is "
                    "the limit for one record. Break it into lines, or leave the file out."
                )
            if end:
                pending += memoryview(block)[:end]
                batch = decoding.checked(_split(pending, last_line))
                pending, last_line = bytearray(), batch.last_line
                yield batch
            pending += memoryview(block)[end:]
    except EOFError:
        cut = Reject(last_line + 1, "truncated file", "the compressed data ends in this line")
        yield Records.of([], [], last_line + 1, [cut])
    else:
        if pending:
            yield decoding.checked(_split(pending + b"\n", last_line))


class _Decoding:
    """Finds the file's encoding at its first bytes that are not ASCII."""

    def __init__(self, piece: Piece, encoding: str | None) -> None:
        self._piece, self._encoding = piece, encoding
        self._settled = encoding is not None
        self._has_nul = False

    def blocks(self) -> Iterator[bytes]:
        piece = self._piece
        if piece.start or piece.end is not None:
            self._look(next(raw_blocks(Piece(piece.file)), b""))
            if is_wide(self._encoding):  # Its newlines cannot be found from the middle.
                if piece.start:
                    return
                piece = Piece(piece.file)
        transcode = Transcoder(self._encoding)
        for index, block in enumerate(raw_blocks(piece)):
            if self._look(block):
                transcode = Transcoder(self._encoding)
            text = transcode(block)
            yield text if index or piece.start else text.removeprefix(codecs.BOM_UTF8)
        yield transcode(b"", final=True)

    def _look(self, block: bytes) -> bool:
        if self._settled or is_plain_ascii(block):
            return False
        self._encoding, self._settled, self._has_nul = detect_encoding(block), True, b"\0" in block
        return True

    def checked(self, batch: Records) -> Records:
        """Where no encoding was found, UTF-8 with some damage passes and nothing else does."""
        if self._encoding is None and batch.rejects:
            sound = sum(not text.isascii() for text in batch.texts.to_pylist())
            few = len(batch.rejects) <= max(sound, len(batch.texts) // 20)
            if self._has_nul and (not few or not sound):
                raise NotText("not text", "the file holds binary data")
            if not few:
                raise UnreadableFile(
                    "unknown encoding", "its encoding cannot be told; name it in input.encoding"
                )
        return batch


def _with_plain_newlines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for block in filter(None, blocks):
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def _split(data: bytearray, lines_before: int) -> Records:
    offsets = np.concatenate([[0], np.flatnonzero(np.frombuffer(data, np.uint8) == 10) + 1])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    raw = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    last_line = lines_before + len(raw)
    try:
        return Records(
            raw.cast(pa.large_string()), np.arange(lines_before, last_line) + 1, last_line
        )
    except pa.ArrowInvalid:
        pass
    texts, lines, rejects = [], [], []
    for line, content in enumerate(raw.to_pylist(), lines_before + 1):
        try:
            texts.append(content.decode())
            lines.append(line)
        except UnicodeDecodeError as error:
            before = content[max(error.start - 30, 0) : error.start].decode(errors="ignore")
            detail = f"bytes that do not fit the file's encoding (input.encoding) after {before!r}"
            rejects.append(Reject(line, BAD_BYTES, detail))
    return Records.of(texts, lines, last_line, rejects)


def numbered(batch: Records) -> Iterator[tuple[int, str]]:
    return zip(batch.lines.tolist(), batch.texts.to_pylist(), strict=True)


def peek(batches: Iterator[Records]) -> tuple[Records | None, Iterator[Records]]:
    """The first batch, and all of them again."""
    first = next(batches, None)
    return first, chain([first] if first else [], batches)

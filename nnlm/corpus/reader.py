"""Reading any input file through the module of its format."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from nnlm.corpus.files import SourceFile
from nnlm.corpus.formats import FORMATS
from nnlm.corpus.pieces import Piece, raw_blocks
from nnlm.corpus.records import NotText, Reading, Records, UnreadableFile


def format_of(file: SourceFile, reading: Reading) -> str:
    return reading.format or file.named_format or "text"


def is_one_document(file: SourceFile, reading: Reading) -> bool:
    return reading.document == "file" and format_of(file, reading) == "text"


def split_file(file: SourceFile, reading: Reading, piece_bytes: int) -> list[Piece]:
    count = -(-file.size // piece_bytes)
    if count < 2 or file.compression or not FORMATS[format_of(file, reading)].splits_at_lines:
        return [Piece(file)]
    return [Piece(file, file.size * i // count, file.size * (i + 1) // count) for i in range(count)]


def read_piece(piece: Piece, reading: Reading) -> Iterator[Records]:
    """Raises `UnreadableFile` if what it gave before must be thrown away."""
    name = format_of(piece.file, reading)
    try:
        yield from import_module(f"nnlm.corpus.formats.{FORMATS[name].module}").read(piece, reading)
    except UnreadableFile as error:
        if name != "parquet" and not isinstance(error, NotText):
            error.reject = error.reject._replace(records=max(_count_lines(piece), 1))
        raise


def _count_lines(piece: Piece) -> int:
    lines = 0
    with suppress(EOFError, UnreadableFile):
        for block in raw_blocks(piece):
            lines += block.count(b"\n")
    return lines

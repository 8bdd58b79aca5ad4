"""Plain text: each line is a record."""

from collections.abc import Iterator

from nnlm.corpus.lines import read_line_batches
from nnlm.corpus.pieces import Piece
from nnlm.corpus.records import Reading, Records


def read(piece: Piece, reading: Reading) -> Iterator[Records]:
    return read_line_batches(piece, reading.encoding)

"""Plain text: each line is a record."""

from collections.abc import Iterator

import numpy as np

from nnlm.corpus.lines import line_blocks
from nnlm.corpus.records import Reading, Records, binary_array
from nnlm.corpus.splits import InputSplit


def read(split: InputSplit, reading: Reading) -> Iterator[Records]:
    last_line = 0
    for block in line_blocks(split, reading.encoding):
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        lines = np.arange(last_line + 1, last_line + 1 + len(ends))
        last_line += len(ends)
        yield Records.validated(binary_array(block, np.concatenate([[0], ends])), lines, last_line)

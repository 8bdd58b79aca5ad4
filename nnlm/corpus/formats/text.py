"""Plain text: each line is a record."""

from collections.abc import Iterator

import numpy as np

from nnlm.corpus.content import Content
from nnlm.corpus.records import Reading, Records, binary_array


def read(content: Content, reading: Reading) -> Iterator[Records]:
    last_line = 0
    for block in content.line_blocks():
        ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
        lines = np.arange(last_line + 1, last_line + 1 + len(ends))
        last_line += len(ends)
        yield Records.validated(binary_array(block, np.concatenate([[0], ends])), lines, last_line)

"""How a word begins and ends, which is what the neural model knows of its characters."""

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import inline, kernel
from nnlm.arrays.hashing import combine
from nnlm.arrays.strings import string_buffers

# One Chinese character, or three Latin letters.
END_BYTES = 3
UNKNOWN_WORD = np.dtype(
    [("key", np.uint64), ("spelling", np.float64), ("first", np.int32), ("last", np.int32)]
)
"""Its hash, which is 0 for a literal `<unk>`; the log probability of its spelling; its ends."""


@inline
def ends_of(data: np.ndarray, start: int, end: int) -> tuple[np.int32, np.int32]:
    """Hashes of the first and of the last bytes."""
    first, last = 1, 2
    for at in range(min(END_BYTES, end - start)):
        first, last = first << 8 | data[start + at], last << 8 | data[end - 1 - at]
    spare = np.uint64(33)
    return np.int32(combine(0, first) >> spare), np.int32(combine(1, last) >> spare)


def word_ends(words: pa.Array) -> np.ndarray:
    """[words, 2]"""
    return _word_ends(*string_buffers(words.cast(pa.large_string())))


@kernel
def _word_ends(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    ends = np.empty((len(offsets) - 1, 2), np.int32)
    for word in range(len(ends)):
        ends[word, 0], ends[word, 1] = ends_of(data, offsets[word], offsets[word + 1])
    return ends

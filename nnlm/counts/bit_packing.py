"""Arrays of whole numbers as one shuffle block.

Each run of 64 numbers takes a word that gives the bits of its largest, and then as many words.
"""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from nnlm.arrays.compiled import choose, kernel

_RUN = _WORD_BITS = 64


def pack(*arrays: np.ndarray) -> bytes:
    """The arrays are flat and hold nothing negative."""
    lengths, spare = np.array([*map(len, arrays)], np.int64), bytes(8)
    return b"".join([lengths.data, *map(_pack, arrays), spare])


def unpack(blocks: list[bytes], *dtypes: type) -> list[np.ndarray]:
    """For each array of the blocks, its values from all of them, end to end."""
    words = [np.frombuffer(block, np.uint64) for block in blocks]
    count = len(dtypes)
    lengths = np.array([block[:count] for block in words], np.int64).reshape(-1, count)
    arrays = [np.empty(n, dtype) for n, dtype in zip(lengths.sum(0), dtypes, strict=True)]
    for block, ends, sizes in zip(words, lengths.cumsum(0).tolist(), lengths.tolist(), strict=True):
        at = count
        for array, end, size in zip(arrays, ends, sizes, strict=True):
            at += _unpack(block[at:], array[end - size : end])
    return arrays


@kernel
def _pack(values: np.ndarray) -> np.ndarray:
    words = np.empty(-(-len(values) // _RUN) * (8 * values.itemsize + 1) + 1, np.uint64)
    at = 0
    for start in range(0, len(values), _RUN):
        run, bits = values[start : start + _RUN], np.uint64(1)
        for value in run:
            bits |= np.uint64(value)
        width = _WORD_BITS - int(leading_zeros(np.int64(bits)))
        words[at], at = width, at + 1
        word, used = np.uint64(0), 0
        for value in run:
            words[np.uint64(at)] = word = word | np.uint64(value) << np.uint64(used)
            used += width
            is_full, at, used = used >= _WORD_BITS, at + used // _WORD_BITS, used % _WORD_BITS
            word = choose(is_full, np.uint64(value) >> np.uint64(width - used), word)
        words[at], at = word, at + (used > 0)
    return words[:at]


@kernel
def _unpack(words: np.ndarray, values: np.ndarray) -> int:
    """Returns how many words it took. It looks at one more."""
    one, first = np.uint64(1), 0
    for start in range(0, len(values), _RUN):
        run, width = values[start : start + _RUN], int(np.int64(words[first]))
        mask = (one << np.uint64(width)) - one
        for i in range(len(run)):
            at, shift = np.uint64(first + 1 + (i * width >> 6)), np.uint64(i * width & 63)
            spill = words[at + one] << one << np.uint64(63) - shift  # A shift by 64 is undefined.
            run[i] = (words[at] >> shift | spill) & mask
        first += 1 + -(-len(run) * width // _WORD_BITS)
    return first

"""Arrays of whole numbers as one shuffle block, each in just the bits that its largest needs."""

import numpy as np

from nnlm.arrays.compiled import kernel

_WORD_BITS = 64


def pack(*arrays: np.ndarray) -> bytes:
    """The arrays are flat and hold nothing negative."""
    widths = [max(int(array.max(initial=0)).bit_length(), 1) for array in arrays]
    header = np.array([*map(len, arrays), *widths], np.int64)
    return b"".join([header.data, *map(_pack, arrays, widths)])


def unpack(blocks: list[bytes], *dtypes: type) -> list[np.ndarray]:
    """For each array of the blocks, its values from all of them, end to end."""
    words = [np.frombuffer(block, np.uint64) for block in blocks]
    count = len(dtypes)
    shapes = np.array([block[: 2 * count] for block in words], np.int64).reshape(-1, 2, count)
    arrays = [np.empty(n, dtype) for n, dtype in zip(shapes[:, 0].sum(0), dtypes, strict=True)]
    filled = [0] * count
    for block, (lengths, widths) in zip(words, shapes.tolist(), strict=True):
        start = 2 * count
        for which, (length, width) in enumerate(zip(lengths, widths, strict=True)):
            _unpack(block[start:], width, arrays[which][filled[which] : filled[which] + length])
            start += length * width // _WORD_BITS + 2
            filled[which] += length
    return arrays


@kernel
def _pack(values: np.ndarray, width: int) -> np.ndarray:
    words = np.zeros(len(values) * width // _WORD_BITS + 2, np.uint64)
    word, at, used = np.uint64(0), 0, 0
    for i in range(len(values)):
        value = np.uint64(values[i])
        word |= value << np.uint64(used)
        used += width
        if used >= _WORD_BITS:
            words[at] = word
            at, used = at + 1, used - _WORD_BITS
            word = value >> np.uint64(width - used)
    words[at] = word
    return words


@kernel
def _unpack(words: np.ndarray, width: int, values: np.ndarray) -> None:
    one = np.uint64(1)
    mask = (one << np.uint64(width)) - one
    for i in range(len(values)):
        at, shift = np.uint64(i * width >> 6), np.uint64(i * width & 63)
        spill = words[at + one] << one << np.uint64(63) - shift  # A shift by 64 is undefined.
        values[i] = (words[at] >> shift | spill) & mask

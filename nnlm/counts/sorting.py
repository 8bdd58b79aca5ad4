"""Sorting windows by their context, however many bits that takes.

Only numpy's sort of plain 64-bit numbers is vectorised, so each pass packs as many words as fit
beside a row's number. Rows that tie so far form a group. A group of g rows that starts at row s
owns the keys from s * 2^d up to (s + g) * 2^d: room for any d-bit digit times g places within the
group. So no bits go to naming the group, and a later pass takes as many words as the first.
"""

import numpy as np

from nnlm.arrays.compiled import choose, inline, kernel, prefetch

_AHEAD = 16


def sort_by_context(windows: np.ndarray, vocabulary_size: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted windows, and how many context words each shares with the one before it."""
    rows, context = len(windows), windows.shape[1] - 1
    word_bits = (vocabulary_size - 1).bit_length()
    per_pass = (64 - rows.bit_length()) // word_bits
    shared, spare = np.zeros(rows, np.uint8), np.empty_like(windows)
    for first in range(0, context, per_pass):
        end = min(first + per_pass, context)
        keys = _keys(windows, shared, first, end, word_bits)
        keys.sort()
        _to_rows(keys, shared, first, (end - first) * word_bits)
        _rearrange(windows, keys, spare, shared, end)
        windows, spare = spare, windows
    return windows, shared


@inline
def group_end(shared: np.ndarray, start: int, words: int) -> int:
    """Where the rows end that share this many context words with row `start`."""
    end = start + 1
    while end < len(shared) and shared[end] >= words:
        end += 1
    return end


@kernel
def _keys(windows: np.ndarray, shared: np.ndarray, first: int, end: int, bits: int) -> np.ndarray:
    keys = np.empty(len(windows), np.uint64)
    start = 0
    while start < len(keys):
        stop = group_end(shared, start, first)
        for row in range(start, stop):
            digit = 0
            for word in range(first, end):
                digit = digit << bits | windows[row, word]
            keys[row] = (start << (end - first) * bits) + digit * (stop - start) + row - start
        start = stop
    return keys


@kernel
def _to_rows(keys: np.ndarray, shared: np.ndarray, first: int, digit_bits: int) -> None:
    """Replace each sorted key by the row that it was made from."""
    start = 0
    while start < len(keys):
        stop = group_end(shared, start, first)
        base, size = np.uint64(start << digit_bits), np.uint64(stop - start)
        for row in range(start, stop):
            keys[row] = np.uint64(start) + (keys[row] - base) % size
        start = stop


@kernel
def _rearrange(
    windows: np.ndarray, rows: np.ndarray, arranged: np.ndarray, shared: np.ndarray, end: int
) -> None:
    width, flat = windows.shape[1], windows.ravel()
    for row in range(len(rows)):
        prefetch(flat, np.int64(rows[min(row + _AHEAD, len(rows) - 1)]) * width)
        for word in range(np.uint64(width)):
            arranged[row, word] = windows[rows[row], word]
    for row in range(1, len(rows)):
        count = end
        for word in range(end - 1, -1, -1):
            differs = (
                arranged[np.uint64(row), np.uint64(word)]
                != arranged[np.uint64(row - 1), np.uint64(word)]
            )
            count = choose(differs, word, count)
        shared[np.uint64(row)] = count

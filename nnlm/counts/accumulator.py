"""Sums by word id that come out in order, at a cost that follows the words touched.

Beside the sums stand a bit for each word and a bit for each 64 of those.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nnlm.arrays.compiled import inline

Accumulator = tuple[np.ndarray, np.ndarray, np.ndarray]


def new_accumulator(size: int) -> Accumulator:
    return tuple(np.zeros((size >> shift) + 1, np.int64) for shift in (0, 6, 12))  # type: ignore[return-value]


@inline
def add(accumulator: Accumulator, word: int, amount: int) -> None:
    sums, touched, touched_groups = accumulator
    at = np.uint32(word)  # Unsigned, or each access would test for a negative index.
    sums[at] += amount
    touched[at >> 6] |= 1 << (at & 63)
    touched_groups[at >> 12] |= 1 << (at >> 6 & 63)


@inline
def drain(
    accumulator: Accumulator, least: int, words: np.ndarray, totals: np.ndarray, at: int
) -> int:
    """Empty it, writing each word from `least` up and its sum from `at` on. Returns the end."""
    sums, touched, touched_groups = accumulator
    for top in range(len(touched_groups)):
        groups = touched_groups[top]
        while groups:
            group = top << 6 | trailing_zeros(groups)
            members, touched[group] = touched[group], 0
            while members:
                word = group << 6 | trailing_zeros(members)
                words[at], totals[at], sums[word] = word, sums[word], 0
                at += word >= least
                members &= members - 1
            groups &= groups - 1
            touched_groups[top] = 0
    return at

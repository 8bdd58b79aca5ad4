"""64-bit hashes of words and of sequences, the same on every machine."""

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import inline, kernel
from nnlm.arrays.strings import string_buffers


@inline
def combine(state: np.uint64, value: int) -> np.uint64:
    """The hash of a sequence that goes on with `value`. Two rounds of splitmix64's mixer."""
    mixed = np.uint64(state) + np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31)


@kernel
def hash_spans(values: np.ndarray, offsets: np.ndarray, seed: int = 0) -> np.ndarray:
    """The hash of each `values[offsets[i]:offsets[i + 1]]`."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for span in range(len(hashes)):
        state = combine(np.uint64(seed), 0)
        for value in values[offsets[span] : offsets[span + 1]]:
            state = combine(state, value)
        hashes[span] = state
    return hashes


def hash_words(words: pa.Array, seed: int = 0) -> np.ndarray:
    return hash_spans(*string_buffers(words), seed)

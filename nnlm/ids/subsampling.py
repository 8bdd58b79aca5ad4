"""Passing over some occurrences of frequent words, as word2vec does."""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.arrays.hashing import combine, hash_spans


def subsample(ids: np.ndarray, offsets: np.ndarray, keep: np.ndarray, seed: int) -> np.ndarray:
    """With `<unk>` for each word that loses its draw. `keep` is each word's chance to stay.

    A sentence's content decides its draws, so that they do not depend on how work is divided.
    """
    return _thinned(ids, offsets, hash_spans(ids, offsets, seed), keep)


@kernel
def _thinned(
    ids: np.ndarray, offsets: np.ndarray, hashes: np.ndarray, keep: np.ndarray
) -> np.ndarray:
    """Each token, or 0 where its draw from its sentence's hash falls above its chance to stay."""
    thinned = np.empty_like(ids)
    for sentence in range(len(hashes)):
        for i in range(offsets[sentence], offsets[sentence + 1]):
            draw = combine(hashes[sentence], i - offsets[sentence]) / 2.0**64
            thinned[i] = ids[i] * (draw < keep[ids[i]])
    return thinned

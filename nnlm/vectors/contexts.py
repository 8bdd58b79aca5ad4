"""What the words around a word say of it: those nearby its topic, the next ones its kind.

A text is a stream of ids with `</s>` after each sentence.
"""

from collections.abc import Iterable
from functools import partial
from operator import add
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import scipy.sparse

from nnlm.arrays.compiled import add_multiple, kernel
from nnlm.arrays.hashing import hash_spans
from nnlm.arrays.spans import kept_lengths, offsets_of
from nnlm.ids.special import BOS, EOS, FIRST_WORD
from nnlm.ids.subsampling import subsample
from nnlm.process.cores import in_threads
from nnlm.store.tables import as_numpy
from nnlm.vectors.geometry import normalized, whitened

HALF_WINDOW = 10
# As in word2vec, a word more frequent than this is mostly passed over, which widens the window.
SUBSAMPLING = 5e-5
DISTANCES = (1, 2)
# Rare neighbours would have too high a PMI (Levy et al. 2015).
SMOOTHING = 0.75
TOKENS_PER_SORT = 1 << 23


class Contexts(NamedTuple):
    ids: np.ndarray
    """The words that subsampling leaves of each distinct sentence, in the order of their hashes."""
    offsets: np.ndarray
    """Where each sentence starts among them."""
    neighbours: list[scipy.sparse.csr_array]
    """For each distance and side, the PPMI of each word with the word that stands just there."""

    @classmethod
    def of(cls, streams: Iterable[np.ndarray], counts: np.ndarray) -> Self:
        keep = np.sqrt(SUBSAMPLING * counts.sum() / (counts + 1))
        keep[:FIRST_WORD] = 0
        thinned, lengths, size = [], [], len(counts)
        pairs = [scipy.sparse.csr_array((size, size), dtype=np.float32) for _ in DISTANCES]
        for stream in _in_batches(streams):
            offsets = np.flatnonzero(stream == EOS) + 1
            ids = subsample(stream, offsets, keep, 0)[1 : offsets[-1]]
            thinned.append(ids[ids > 0])
            lengths.append(kept_lengths(ids > 0, offsets - 1))
            pairs = list(map(add, pairs, in_threads(partial(_pairs, stream, size), DISTANCES)))
        neighbours = in_threads(_ppmi, (side for each in pairs for side in (each, each.T.tocsr())))
        return cls(*_shuffled(np.concatenate(thinned), np.concatenate(lengths)), neighbours)

    def sums(self, vectors: np.ndarray) -> np.ndarray:
        """For each word, the sum of the vectors of the words near it in its sentences."""

        def of_columns(columns: np.ndarray) -> np.ndarray:
            sums = np.zeros(columns.shape, columns.dtype)
            _add_windows(sums, np.ascontiguousarray(columns), self.ids, self.offsets)
            return sums

        return np.hstack(in_threads(of_columns, np.array_split(vectors, 2, axis=1)))

    def by_place(self, vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each word, a vector of its neighbours in each place, side by side."""

        def of_place(neighbours: scipy.sparse.csr_array) -> np.ndarray:
            return whitened(normalized(neighbours @ vectors), counts, 0.5)

        return np.hstack(in_threads(of_place, self.neighbours))


def _in_batches(streams: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
    """Each opens with `</s>` too, and has no `<s>`."""
    opening = np.array([EOS], np.int32)
    batch, size = [opening], 0
    for stream in streams:
        batch.append(stream[stream != BOS])
        if (size := size + len(stream)) >= TOKENS_PER_SORT:
            yield np.concatenate(batch)
            batch, size = [opening], 0
    yield np.concatenate(batch)


def _shuffled(ids: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By content, so that nothing depends on the order in which the text came."""
    offsets = offsets_of(lengths)
    order = np.unique(hash_spans(ids, offsets, 0), return_index=True)[1]
    sentences = pa.LargeListArray.from_arrays(offsets, ids).take(order)
    return as_numpy(sentences.values), as_numpy(sentences.offsets)


def _pairs(stream: np.ndarray, size: int, distance: int) -> scipy.sparse.csr_array:
    keys = stream[:-distance].astype(np.int64) << 32 | stream[distance:]
    for between in range(1, distance):
        keys[stream[between : len(stream) - distance + between] == EOS] = -1
    keys, counts = np.unique(keys[keys >= 0], return_counts=True)
    starts = np.searchsorted(keys, np.arange(size + 1) << 32).astype(np.int32)
    return scipy.sparse.csr_array(
        (counts.astype(np.float32), keys.astype(np.int32), starts), (size, size)
    )


def _ppmi(pairs: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    shares = pairs.sum(axis=0) ** SMOOTHING
    expected = np.repeat(pairs.sum(axis=1), np.diff(pairs.indptr)) * shares[pairs.indices]
    values = np.log(np.maximum(pairs.data * shares.sum() / expected, 1))
    return scipy.sparse.csr_array((values, pairs.indices, pairs.indptr), pairs.shape)


@kernel
def _add_windows(
    sums: np.ndarray, vectors: np.ndarray, ids: np.ndarray, offsets: np.ndarray
) -> None:
    """The window's sum moves along with it, so each word is added once and taken out once."""
    window = np.zeros(vectors.shape[1], vectors.dtype)
    for sentence in range(len(offsets) - 1):
        start = end = offsets[sentence]
        window[:] = 0
        for here in range(start, offsets[sentence + 1]):
            while end < min(offsets[sentence + 1], here + HALF_WINDOW + 1):
                add_multiple(window, np.float32(1), vectors[ids[end]])
                end += 1
            if here - start > HALF_WINDOW:
                add_multiple(window, np.float32(-1), vectors[ids[start]])
                start += 1
            total, own = sums[ids[here]], vectors[ids[here]]
            for column in range(len(total)):
                total[column] += window[column] - own[column]

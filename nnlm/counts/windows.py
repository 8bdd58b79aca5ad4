"""The window of each token: what the map side of n-gram counting sends.

A window is a row of N ids: the N - 1 words of context, nearest first and filled up with `<s>`, and
then the token itself. Every n-gram that ends at that token can be read from it.
"""

from collections.abc import Iterator

import numpy as np

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.counts.bit_packing import pack, unpack
from nnlm.counts.ranges import SECOND_BITS, Ranges, group_by_task
from nnlm.counts.sorting import sort_by_context
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS

# A very frequent pair of words cannot be spread over tasks. So a task that would get this many
# times its share of a shard gets each distinct window once, with its count.
CROWDED = 1.5
_AHEAD = 32


def sample_keys(sentences: Sentences, order: int, rate: float) -> np.ndarray:
    _, _, pivots, seconds = _keyed(sentences.ids, sentences.offsets, order)
    picks = np.random.default_rng(0).integers(len(pivots), size=int(rate * len(pivots)) + 1)
    return pivots[picks].astype(np.int64) << SECOND_BITS | seconds[picks]


def window_blocks(sentences: Sentences, order: int, ranges: Ranges) -> Iterator[tuple[int, bytes]]:
    stream, places, pivots, seconds = _keyed(sentences.ids, sentences.offsets, order)
    places, offsets = group_by_task(places, ranges.router, pivots, seconds)
    for task in np.flatnonzero(np.diff(offsets)).tolist():
        own, none = places[offsets[task] : offsets[task + 1]], np.zeros(0, np.int32)
        windows = _windows_at(stream, own, order)
        if len(own) > CROWDED * len(places) / len(ranges):
            yield task, pack(none, *_distinct(windows.reshape(-1, order), ranges.vocabulary_size))
        else:
            yield task, pack(windows, none, none)


def read_windows(blocks: list[bytes], order: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The windows, and how often each occurs, or None if each stands for one occurrence."""
    single, repeated, counts = unpack(blocks, np.int32, np.int32, np.int64)
    if not len(counts):
        return single.reshape(-1, order), None
    counts = np.pad(counts, (0, len(single) // order), constant_values=1)
    return np.concatenate([repeated, single]).reshape(-1, order), counts


def _distinct(windows: np.ndarray, vocabulary_size: int) -> tuple[np.ndarray, np.ndarray]:
    # One more column makes the token a part of the context.
    padded, shared = sort_by_context(np.pad(windows, ((0, 0), (0, 1))), vocabulary_size)
    firsts = np.flatnonzero(shared < windows.shape[1])
    return padded[firsts, :-1].ravel(), np.diff(firsts, append=len(windows))


@kernel
def _keyed(
    ids: np.ndarray, offsets: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The padded sentences end to end, and the place and key of each token to predict."""
    sentences = len(offsets) - 1
    stream = np.full(len(ids) + sentences * order, BOS, np.int32)
    places = np.empty(len(ids) + sentences, np.uint32)
    pivots, seconds = np.empty(len(places), np.int32), np.empty(len(places), np.int32)
    at = window = 0
    for sentence in range(sentences):
        at += order - 1
        pivot = before = BOS
        for i in range(offsets[sentence], offsets[sentence + 1] + 1):
            word = ids[i] if i < offsets[sentence + 1] else EOS
            stream[at], places[window], pivots[window] = word, at, pivot
            # With no word before the pivot, the token itself spreads a split pivot over its tasks.
            seconds[window] = word if pivot == BOS or order == 2 else before
            at, window, pivot, before = at + 1, window + 1, word, pivot
    return stream, places, pivots, seconds


@kernel
def _windows_at(stream: np.ndarray, places: np.ndarray, order: int) -> np.ndarray:
    windows = np.empty((len(places), order), np.int32)
    for row in range(len(places)):
        prefetch(stream, places[min(row + _AHEAD, len(places) - 1)] - 1)
        for back in range(1, order):
            windows[row, back - 1] = stream[np.uint32(places[row] - back)]
        windows[row, order - 1] = stream[places[row]]
    return windows.ravel()

"""Moving each back-off weight from the task that has its context to the one that has that n-gram.

No keys travel. Every n-gram that does not end in `</s>` is a context of the order above, so both
sides know the same set. Senders, taken in order, hold it sorted by last word and then backwards.
The receiver holds it sorted backwards from the word before the last. So among the n-grams with any
one last word the two orders agree, and a cursor for each word pairs them up.
"""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.arrays.spans import kept_lengths
from nnlm.counts.ngrams import Ngrams
from nnlm.counts.ranges import Ranges, group_by_task
from nnlm.ids.special import EOS
from nnlm.ngram.arpa import as_written
from nnlm.ngram.smoothing import Level


def route_backoffs(level: Level, ranges: Ranges) -> list[np.ndarray]:
    """For each task, the weights of its n-grams that are contexts of this level."""
    context, starts = level.ngrams.words[:-1], level.offsets[:-1]
    none = np.zeros(len(starts), np.int32)  # The first task has the unigrams, an owner the bigrams.
    pivots, seconds = (context[-back][starts] if len(context) >= back else none for back in (2, 3))
    has_rows = not level.smoothing.threshold or kept_lengths(level.kept, level.offsets) > 0
    written = as_written(level.backoffs, has_rows)
    weights, offsets = group_by_task(written, ranges.router, pivots, seconds)
    return np.split(weights, offsets[1:-1])


def place_backoffs(ngrams: Ngrams, weights: np.ndarray, vocabulary_size: int) -> np.ndarray:
    """The weight of each row, from all that `route_backoffs` gave for this task, end to end."""
    return _place(ngrams.words[-1], ngrams.counts, weights, vocabulary_size)


@kernel
def _place(
    last_words: np.ndarray, counts: np.ndarray, weights: np.ndarray, size: int
) -> np.ndarray:
    cursors = np.zeros(size + 1, np.uint32)
    for row in range(len(counts)):
        cursors[np.uint32(last_words[row]) + 1] += (last_words[row] != EOS) & (counts[row] > 0)
    for earlier in range(size):
        cursors[earlier + 1] += cursors[earlier]
    if cursors[size] != len(weights):
        raise ValueError("the back-off weights do not match the n-grams")
    placed = np.ones(len(counts), np.float32)
    for row in range(len(counts)):
        word = np.uint32(last_words[row])
        if word != EOS and counts[row] > 0:
            placed[row] = weights[cursors[word]]
            cursors[word] += 1
    return placed

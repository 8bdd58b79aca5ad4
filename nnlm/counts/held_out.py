"""Adds the held-out text's n-grams to those of the train split, so that they can be told apart."""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.counts.ngrams import Ngrams


def with_held_out(train: Ngrams, held_out: Ngrams) -> tuple[Ngrams, np.ndarray]:
    """The counts of both, and the held-out part of each. The rows of `train` keep their places."""
    if not len(held_out):
        return train, np.zeros(len(train), int)
    rows = _rows_of(held_out, train)
    is_new = rows < 0
    rows[is_new] = len(train) + np.arange(added := int(is_new.sum()))
    counts, held_out_counts = np.pad(train.counts, (0, added)), np.zeros(len(train) + added, int)
    counts[rows] += held_out.counts
    held_out_counts[rows] = held_out.counts
    words = [np.append(a, b[is_new]) for a, b in zip(train.words, held_out.words, strict=True)]
    continuations = None if train.continuations is None else np.pad(train.continuations, (0, added))
    return Ngrams(words, counts, continuations), held_out_counts


def _rows_of(wanted: Ngrams, among: Ngrams) -> np.ndarray:
    """Or -1. Rows are sorted by their context read backwards, and then by their last word."""
    starts, ends = np.zeros(len(wanted), np.int64), np.full(len(wanted), len(among))
    for place in [*reversed(range(wanted.order - 1)), wanted.order - 1]:
        _narrow(starts, ends, among.words[place], wanted.words[place])
    return np.where(starts < ends, starts, -1)


@kernel
def _narrow(starts: np.ndarray, ends: np.ndarray, column: np.ndarray, words: np.ndarray) -> None:
    for i in range(len(words)):
        rows = column[starts[i] : ends[i]]
        ends[i] = starts[i] + np.searchsorted(rows, words[i], "right")
        starts[i] += np.searchsorted(rows, words[i])

"""From one task's counts to probabilities and back-off weights, as `Smoothing` defines them.

Each order must be sorted as counting left it: by context read backwards, then by last word.
"""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.counts.ngrams import Ngrams
from nnlm.ids.special import BOS
from nnlm.ngram.discounts import Smoothing


class Level:
    """The n-grams of one order, grouped by context."""

    def __init__(self, ngrams: Ngrams, smoothing: Smoothing) -> None:
        self.ngrams, self.smoothing = ngrams, smoothing
        opens = np.zeros(len(ngrams) + 1, bool)
        opens[[0, -1]] = True
        for column in ngrams.words[1:-1]:
            opens[1:-1] |= column[1:] != column[:-1]
        self._opens_suffix = opens.copy()
        if ngrams.order > 1:
            opens[1:-1] |= ngrams.words[0][1:] != ngrams.words[0][:-1]
        self.offsets = np.flatnonzero(opens)
        """Where each context's rows start."""
        self.kept = ngrams.counts > smoothing.threshold
        self.probabilities, self.backoffs = _discount(
            self._counted() * np.where(self.kept, 1, -1)
            if smoothing.threshold
            else self._counted(),
            self.offsets,
            np.array([0.0, *smoothing.discounts]),
            smoothing.added,
            smoothing.is_witten_bell,
        )
        """Until `interpolate`, each row's own share alone; and each context's back-off weight."""

    def _counted(self) -> np.ndarray:
        ngrams = self.ngrams
        if self.smoothing.is_kneser_ney:
            return ngrams.adjusted_counts()
        starts_sentence = ngrams.words[0] == BOS
        if self.smoothing.is_witten_bell:
            return ngrams.counts * (ngrams.words[-1] != BOS)
        if ngrams.order == 1:
            return ngrams.counts * (~starts_sentence & (ngrams.continuations is None))
        return ngrams.counts * (starts_sentence | (ngrams.continuations is None))

    def interpolate(self, lower: "Level", by_word: np.ndarray) -> None:
        """Add the order below. `by_word` is scratch space of the vocabulary's size."""
        # A context that starts with <s> cannot be made longer, and every other one is.
        starts, ends = lower.offsets[:-1], lower.offsets[1:]
        extended = (lower.ngrams.words[0][starts] != BOS) | (lower.ngrams.order == 1)
        _interpolate(
            (self.ngrams.words[-1], self.probabilities, self.offsets, self.backoffs),
            self._opens_suffix,
            (lower.ngrams.words[-1], lower.probabilities, starts[extended], ends[extended]),
            by_word,
        )


def unigram_level(seen: Ngrams, smoothing: Smoothing, vocabulary_size: int) -> Level:
    """With a row for every id, seen or not, and already interpolated."""
    counts, continuations = np.zeros(vocabulary_size, np.int64), None
    counts[seen.words[0]] = seen.counts
    if seen.continuations is not None:
        continuations = np.zeros(vocabulary_size, np.int32)
        continuations[seen.words[0]] = seen.continuations
    ids = np.arange(vocabulary_size, dtype=np.int32)
    level = Level(Ngrams([ids], counts, continuations), smoothing)
    level.probabilities += level.backoffs[0] / (vocabulary_size - 1)
    level.probabilities[BOS] = 1  # It is given, never predicted. KenLM writes the same.
    level.kept[:] = True
    return level


@kernel
def _discount(
    counts: np.ndarray, offsets: np.ndarray, discounts: np.ndarray, added: float, adds_types: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A pruned n-gram's count is given as negative: all of it goes to the back-off weight."""
    shares, backoffs = np.empty(len(counts), np.float32), np.empty(len(offsets) - 1, np.float32)
    for context in range(len(backoffs)):
        start, end = np.uint64(offsets[context]), np.uint64(offsets[context + 1])
        total = given_up = added
        for row in range(start, end):
            count = counts[row]
            is_added = adds_types & (count != 0)
            total += abs(count) + is_added
            given_up += is_added
            given_up += discounts[np.uint64(min(count, 3))] if count >= 0 else -count
        scale = 1 / total if total else 0.0
        backoffs[context] = given_up * scale if total else 1.0
        for row in range(start, end):
            count = max(counts[row], 0)
            shares[row] = (count - discounts[np.uint64(min(count, 3))]) * scale
    return shares, backoffs


@kernel
def _interpolate(
    level: tuple[np.ndarray, ...],
    opens_suffix: np.ndarray,
    lower: tuple[np.ndarray, ...],
    by_word: np.ndarray,
) -> None:
    targets, probabilities, offsets, backoffs = level
    lower_targets, lower_probabilities, lower_starts, lower_ends = lower
    suffix = 0
    for context in range(len(backoffs)):
        start, end = np.uint64(offsets[context]), np.uint64(offsets[context + 1])
        if opens_suffix[start]:
            for row in range(np.uint64(lower_starts[suffix]), np.uint64(lower_ends[suffix])):
                by_word[np.uint32(lower_targets[row])] = lower_probabilities[row]
            suffix += 1
        for row in range(start, end):
            probabilities[row] += backoffs[context] * by_word[np.uint32(targets[row])]

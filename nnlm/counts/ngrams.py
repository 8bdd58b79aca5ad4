"""From one task's windows to its n-grams of every order from 2 up.

Each order comes out sorted by its context read backwards, then by its last word. It is summed from
the order above, so its continuation count, the number of distinct words seen before it, comes free.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.counts.accumulator import Accumulator, add, drain, new_accumulator
from nnlm.counts.sorting import group_end, sort_by_context
from nnlm.ids.special import BOS

_FEW = 12  # So few rows are merged sooner by insertion than through the accumulator.


@dataclass(frozen=True)
class Ngrams:
    """Distinct n-grams of one order."""

    words: list[np.ndarray]
    """The columns `w1` to `wN`."""
    counts: np.ndarray
    continuations: np.ndarray | None
    """None at the highest order, and 0 for an n-gram that starts with `<s>`."""

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def order(self) -> int:
        return len(self.words)

    def adjusted_counts(self) -> np.ndarray:
        """What Kneser-Ney counts (Heafield et al. 2013, section 3.2)."""
        adjusted = self.counts if self.continuations is None else self.continuations
        if self.order == 1:
            return np.where(self.words[0] == BOS, np.int64(0), adjusted)
        return adjusted if adjusted is self.counts else np.where(adjusted, adjusted, self.counts)

    def counts_of_counts(self) -> list[int]:
        """How many n-grams have the adjusted count 1, 2, 3 and 4."""
        adjusted = self.adjusted_counts()
        return [int(np.count_nonzero(adjusted == count)) for count in range(1, 5)]


def count_windows(
    windows: np.ndarray, occurrences: np.ndarray | None, vocabulary_size: int
) -> Iterator[Ngrams]:
    """From the highest order down, out of what `read_windows` gives, which it overwrites."""
    # While it is summed, one number holds a count above a continuation count of this many bits.
    shift = len(windows).bit_length()
    if occurrences is None:
        windows, shared = sort_by_context(windows, vocabulary_size)
        targets, sums = windows[:, -1].copy(), np.full(len(windows), 1 << shift)
    else:  # Each window's number goes through the sort in the place of its token.
        targets, windows[:, -1] = windows[:, -1].copy(), np.arange(len(windows))
        windows, shared = sort_by_context(windows, vocabulary_size)
        targets, sums = targets[windows[:, -1]], occurrences[windows[:, -1]] << shift
    highest, accumulator = windows.shape[1], new_accumulator(vocabulary_size)
    rows = np.arange(len(windows), dtype=np.uint32)
    size = len(windows)
    for order in range(highest, 1, -1):
        size = _sum_by_context(shared[:size], rows, targets, sums, shift, order - 1, accumulator)
        words, counts, continuations = _spell_out(windows, rows[:size], targets, sums, shift, order)
        yield Ngrams(list(words), counts, continuations if order < highest else None)


def merge_bigrams(partials: list[Ngrams], vocabulary_size: int) -> Ngrams:
    """The bigrams of one split pivot. Its tasks saw different words before it, so both add up."""
    counts, continuations = np.zeros((2, vocabulary_size), np.int64)
    for partial in partials:
        counts[partial.words[1]] += partial.counts
        continuations[partial.words[1]] += (
            0 if partial.continuations is None else partial.continuations
        )
    targets = np.flatnonzero(counts).astype(np.int32)
    pivots = np.repeat(
        np.concatenate([partial.words[0][:1] for partial in partials])[:1], len(targets)
    )
    is_highest = partials[0].continuations is None
    return Ngrams(
        [pivots, targets],
        counts[targets],
        None if is_highest else continuations[targets].astype(np.int32),
    )


@kernel
def _sum_by_context(
    shared: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
    shift: int,
    context: int,
    accumulator: Accumulator,
) -> int:
    """Merge, in place, the entries with the same `context` words and target. Returns their number.

    An entry is a target and its sums, with the row of a window that has its context.
    """
    size = start = 0
    while start < len(shared):
        end, first = group_end(shared, start, context), size
        row, shared_before = rows[start], shared[start]
        if end - start <= _FEW:
            for entry in range(start, end):
                amount = _as_one(sums[entry], shift)
                size = _insert(targets, sums, first, size, targets[entry], amount)
        else:
            for entry in range(start, end):
                add(accumulator, targets[entry], _as_one(sums[entry], shift))
            size = drain(accumulator, 0, targets, sums, size)
        rows[first], shared[first] = row, shared_before
        for entry in range(first + 1, size):
            rows[entry], shared[entry] = row, context
        start = end
    return size


@inline
def _as_one(sums: int, shift: int) -> int:
    """An entry keeps its count, and is one continuation of the shorter n-gram."""
    return sums >> shift << shift | 1


@inline
def _insert(
    targets: np.ndarray, sums: np.ndarray, first: int, end: int, target: int, amount: int
) -> int:
    at = end
    while at > first and targets[at - 1] > target:
        at -= 1
    if at > first and targets[at - 1] == target:
        sums[at - 1] += amount
        return end
    for moved in range(end, at, -1):
        targets[moved], sums[moved] = targets[moved - 1], sums[moved - 1]
    targets[at], sums[at] = target, amount
    return end + 1


@kernel
def _spell_out(
    windows: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    sums: np.ndarray,
    shift: int,
    order: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries as columns, less those that reach into the padding."""
    words = np.empty((order, len(rows)), np.int32)
    counts, continuations = np.empty(len(rows), np.int64), np.empty(len(rows), np.int32)
    size = np.uint64(0)
    for entry in range(len(rows)):
        row = rows[entry]
        for back in range(order - 1):
            words[np.uint64(order - 2 - back), size] = windows[row, back]
        words[np.uint64(order - 1), size] = targets[entry]
        counts[size] = sums[entry] >> shift
        continuations[size] = (sums[entry] & (1 << shift) - 1) * (words[0, size] != BOS)
        size += np.uint64(words[1, size] != BOS)
    return words[:, :size], counts[:size], continuations[:size]

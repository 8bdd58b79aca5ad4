"""Counts the runs of words that could be terms, and what stands on either side of them.

A window is `LONGEST` + 1 ids from some place on, and then the id before that place. It is cut short
after a word that no term can hold. All windows that start with the same two words meet in one task,
and sorted there, those of one phrase stand together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.arrays.hashing import combine
from nnlm.counts.bit_packing import pack, unpack
from nnlm.counts.sorting import group_end, sort_by_context
from nnlm.text.word_classes import FUNCTION, PARTICLE

LONGEST = 5
EDGE, RARE, FIRST_LISTED = range(3)
"""The ids of punctuation or a sentence's end, and of any word too rare to be in a term."""
WIDTH = LONGEST + 2


class Side(NamedTuple):
    """Of each phrase's occurrences, what stands before them, or after them."""

    words: np.ndarray
    """How many different words."""
    edges: np.ndarray
    """How often punctuation or the end of the sentence."""
    breaks: np.ndarray
    """How often either of those or a function word."""


class Phrases(NamedTuple):
    words: np.ndarray
    """[phrases, LONGEST], filled up with `EDGE`."""
    counts: np.ndarray
    before: Side
    after: Side

    @classmethod
    def of(cls, rows: np.ndarray) -> "Phrases":
        """From what `count_phrases` returns."""
        counts, *sides = rows[:, LONGEST:].T
        return cls(rows[:, :LONGEST], counts, Side(*sides[:3]), Side(*sides[3:]))


def stream_of(ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sentences end to end, with `EDGE` around each."""
    return np.insert(ids, offsets, EDGE)


def phrase_blocks(
    stream: np.ndarray, classes: np.ndarray, tasks: int
) -> Iterator[tuple[int, bytes]]:
    """`classes` has the word class of each id."""
    places, destinations = _starts(stream, classes, tasks)
    order = np.argsort(destinations, kind="stable")
    ends = np.cumsum(np.bincount(destinations, minlength=tasks))
    for task, own in enumerate(np.split(places[order], ends[:-1])):
        if len(own):
            yield task, pack(_windows_at(stream, own, classes))


@kernel
def count_breaks(stream: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each id, how often an edge or a function word follows it."""
    counts = np.zeros(len(classes), np.int64)
    for place in range(len(stream) - 1):
        counts[stream[place]] += _is_break(stream[place + 1], classes)
    return counts


def count_phrases(blocks: list[bytes], classes: np.ndarray, least: int) -> np.ndarray:
    """A row for each phrase that occurs `least` times or more."""
    (windows,) = unpack(blocks, np.int32)
    windows, shared = sort_by_context(windows.reshape(-1, WIDTH), len(classes))
    return _count_sorted(windows, shared, classes, least)


@inline
def _may_be_inside(word: int, classes: np.ndarray) -> bool:
    return (word >= FIRST_LISTED) & (classes[word] > PARTICLE)


@inline
def _is_break(word: int, classes: np.ndarray) -> bool:
    return (word == EDGE) | (classes[word] == PARTICLE) | (classes[word] == FUNCTION)


@kernel
def _starts(stream: np.ndarray, classes: np.ndarray, tasks: int) -> tuple[np.ndarray, np.ndarray]:
    places, destinations = np.empty(len(stream), np.int64), np.empty(len(stream), np.uint16)
    size = 0
    for place in range(len(stream) - 1):
        first, second = stream[place], stream[place + 1]
        hashed = combine(np.uint64(first) << np.uint64(32), second) >> np.uint64(32)
        places[size], destinations[size] = place, hashed * np.uint64(tasks) >> np.uint64(32)
        size += _may_be_inside(first, classes) & _may_be_inside(second, classes)
    return places[:size], destinations[:size]


@kernel
def _windows_at(stream: np.ndarray, places: np.ndarray, classes: np.ndarray) -> np.ndarray:
    windows = np.zeros((len(places), WIDTH), np.int32)
    for row, place in enumerate(places):
        windows[row, -1] = stream[place - 1]
        for step in range(LONGEST + 1):
            windows[row, step] = stream[place + step]
            if not _may_be_inside(stream[place + step], classes):
                break
    return windows.ravel()


@kernel
def _count_sorted(
    windows: np.ndarray, shared: np.ndarray, classes: np.ndarray, least: int
) -> np.ndarray:
    rows = np.empty((len(windows) // least * (LONGEST - 1), LONGEST + 7), np.int32)
    # For each side and word, the last row for which it was seen.
    seen, size = np.full((2, len(classes)), -1), 0
    for length in range(2, LONGEST + 1):
        start = 0
        while start < len(windows):
            end = group_end(shared, start, length)
            if end - start >= least and _may_be_inside(windows[start, length - 1], classes):
                rows[size] = 0
                for place in range(length):
                    rows[size, place] = windows[start, place]
                rows[size, LONGEST] = end - start
                for side, column in enumerate((WIDTH - 1, length)):
                    tally = rows[size, LONGEST + 1 + 3 * side :]
                    for word in windows[start:end, column]:
                        tally[0] += (word == RARE) | (word != EDGE) & (seen[side, word] != size)
                        tally[1] += word == EDGE
                        tally[2] += _is_break(word, classes)
                        seen[side, word] = size
                size += 1
            start = end
    return rows[:size].copy()

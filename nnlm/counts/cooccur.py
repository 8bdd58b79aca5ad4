"""How often words stand near each other, summed as whole numbers so that no order of sums shows."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.arrays.spans import offsets_of
from nnlm.counts.accumulator import Accumulator, add, drain, new_accumulator
from nnlm.counts.bit_packing import pack, unpack
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import FIRST_WORD

# Harmonic weights are exact up to this distance. Past it, they are right to eight digits.
EXACT_DISTANCE = 20
_AHEAD = 8


def distance_weights(window: int, weighting: str) -> np.ndarray:
    """The whole-number weight of each distance from 1 up. The first stands for a weight of 1."""
    if weighting == "count":
        return np.ones(window, np.int64)
    unit = math.lcm(*range(1, min(window, EXACT_DISTANCE) + 1))
    return np.round(unit / np.arange(1, window + 1)).astype(np.int64)


def row_blocks(
    sentences: Sentences, weights: np.ndarray, row_starts: list[int]
) -> Iterator[tuple[int, bytes]]:
    """These sentences' sums, a block for each range of rows. `row_starts` ends with the size.

    Summing here first is what keeps a very frequent word from swamping the task of its row.
    """
    size = row_starts[-1]
    stream = _spaced(sentences.ids, sentences.offsets, len(weights))
    places, offsets = _places_by_word(stream, size)
    accumulator = new_accumulator(size)
    for task, (first, end) in enumerate(pairwise(row_starts)):
        word_offsets = offsets[first : end + 1]
        room = np.minimum(np.diff(word_offsets) * 2 * len(weights), size).sum()
        if room:
            rows = _sum_neighbours(stream, places, word_offsets, weights, accumulator, room + 1)
            yield task, pack(*rows)


def merge_rows(blocks: list[bytes], first: int, end: int, size: int) -> tuple[np.ndarray, ...]:
    """The row, column and sum of each cell in this range of rows, sorted."""
    lengths, gaps, sums = unpack(blocks, np.int64, np.int32, np.int64)
    lengths, columns, sums = _merge(
        offsets_of(lengths), gaps, sums, end - first, new_accumulator(size)
    )
    return np.repeat(np.arange(first, end, dtype=np.int32), lengths), columns, sums


@kernel
def _spaced(ids: np.ndarray, offsets: np.ndarray, window: int) -> np.ndarray:
    """The words alone, with a window's width of zeros around each sentence."""
    stream = np.zeros(len(ids) + window * len(offsets), np.int32)
    at = window
    for sentence in range(len(offsets) - 1):
        for i in range(offsets[sentence], offsets[sentence + 1]):
            if ids[i] >= FIRST_WORD:
                stream[at], at = ids[i], at + 1
        at += window
    return stream[:at]


@kernel
def _places_by_word(stream: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    cursors = np.zeros(size + 2, np.int64)
    for word in stream:
        cursors[np.uint32(word) + 2] += word != 0
    cursors = np.cumsum(cursors)
    places = np.zeros(cursors[-1] + _AHEAD, np.uint32)
    for place in range(len(stream)):
        word = np.uint32(stream[place])
        if word != 0:
            places[cursors[word + 1]] = place
            cursors[word + 1] += 1
    return places, cursors[:-1]


@kernel
def _sum_neighbours(
    stream: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    accumulator: Accumulator,
    room: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column is given as its gap from the one before in its row, which packs smaller."""
    lengths = np.zeros(len(offsets) - 1, np.int64)
    columns, sums = np.empty(room, np.int32), np.empty(room, np.int64)
    size, window = 0, len(weights)
    for row in range(len(lengths)):
        if offsets[row] == offsets[row + 1]:
            continue
        for i in range(offsets[row], offsets[row + 1]):
            prefetch(stream, places[i + _AHEAD] - window)
            prefetch(stream, places[i + _AHEAD] + window)
            place = places[i]
            for gap in range(window):
                add(accumulator, stream[np.uint32(place - gap - 1)], weights[gap])
                add(accumulator, stream[np.uint32(place + gap + 1)], weights[gap])
        end = drain(accumulator, FIRST_WORD, columns, sums, size)
        for cell in range(end - 1, size, -1):
            columns[np.uint64(cell)] -= columns[np.uint64(cell - 1)]
        lengths[row], size = end - size, end
    return lengths, columns[:size], sums[:size]


@kernel
def _merge(
    offsets: np.ndarray, gaps: np.ndarray, sums: np.ndarray, rows: int, accumulator: Accumulator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`offsets` has the rows of the first block, then those of the second, and so on."""
    lengths = np.zeros(rows, np.int64)
    merged_columns, merged_sums = np.empty_like(gaps), np.empty_like(sums)
    size = 0
    for row in range(rows):
        for span in range(row, len(offsets) - 1, rows):
            column = 0
            for cell in range(np.uint64(offsets[span]), np.uint64(offsets[span + 1])):
                column += gaps[cell]
                add(accumulator, column, sums[cell])
        end = drain(accumulator, 0, merged_columns, merged_sums, size)
        lengths[row], size = end - size, end
    return lengths, merged_columns[:size], merged_sums[:size]

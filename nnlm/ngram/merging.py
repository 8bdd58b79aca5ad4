"""From the rows of several models, in any order, to one tree that holds them all.

Each row goes to the task of its pivot. Its back-off weight goes to the task of its last word, as a
row one longer that predicts `<s>`, which no real row does. So rows arrive as contexts too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.counts.bit_packing import pack, unpack
from nnlm.counts.sorting import sort_by_context
from nnlm.ids.special import BOS, EOS
from nnlm.ngram.model_tables import ModelRows
from nnlm.ngram.tree import Model, Tree, row_words, rows_in, rows_of

_NOT_GIVEN = np.float32(-1)


class Flaw(NamedTuple):
    """An n-gram that one of the models has twice, or has without its context."""

    model: int
    words: list[int]
    is_repeated: bool


class Merged(NamedTuple):
    tree: Tree
    models: list[Model]
    """Each one's numbers for all of the tree."""
    is_context: np.ndarray
    """For each row, whether the task of its last word has it as a context."""
    flaws: list[Flaw]


class _Level(NamedTuple):
    """One order. A parent or a suffix is counted from the start of the order below."""

    parents: np.ndarray
    firsts: np.ndarray
    starts: np.ndarray
    words: np.ndarray
    suffixes: np.ndarray
    probabilities: np.ndarray
    """By model and row, like `backoffs` by model and context."""
    backoffs: np.ndarray


def row_blocks(
    rows: ModelRows, model: int, highest: int, task_of_word: np.ndarray
) -> Iterator[tuple[int, bytes]]:
    """A block holds contexts backwards, each with its word, and ends with its order and model."""
    words, order = np.stack(rows.words), len(rows.words)
    sent = [(False, rows.log_probs)] * (order > 1) + [(True, rows.log_backoffs)] * (order < highest)
    for as_context, numbers in sent:
        windows, values, offsets = _by_task(
            words, np.float32(10) ** numbers, as_context, task_of_word
        )
        for task in np.flatnonzero(np.diff(offsets)).tolist():
            own = slice(offsets[task], offsets[task + 1])
            packed = pack(windows[own].ravel(), values[own].view(np.int32))
            yield task, packed + bytes([0] * 6 + [order + as_context, model])


@kernel
def _by_task(
    words: np.ndarray, values: np.ndarray, as_context: bool, task_of_word: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    context = len(words) - 1 + as_context
    pivots, cursors = words[context - 1], np.zeros(task_of_word[-1] + 3, np.int64)
    for pivot in pivots:
        cursors[task_of_word[pivot] + 2] += pivot != EOS
    cursors = np.cumsum(cursors)
    windows, moved = np.empty((cursors[-1], context + 1), np.int32), np.empty_like(values)
    for row, pivot in enumerate(pivots):
        if pivot != EOS:
            at = np.uint64(cursors[task_of_word[pivot] + 1])
            cursors[task_of_word[pivot] + 1] += 1
            for back in range(context):
                windows[at, back] = words[context - 1 - back, row]
            windows[at, context], moved[at] = (
                BOS if as_context else words[context, row],
                values[row],
            )
    return windows, moved, cursors[:-1]


def merge(blocks: list[bytes], unigrams: np.ndarray, highest: int) -> Merged:
    """`unigrams` has a row for each model."""
    count, size = unigrams.shape
    levels, flaws, longer = list[_Level](), [], np.zeros((0, highest + 1), np.int32)
    for order in range(highest, 1, -1):
        given = [
            unpack([b for b in blocks if tuple(b[-2:]) == (order, model)], np.int32, np.int32)
            for model in range(count)
        ]
        blocks[:] = [block for block in blocks if block[-2] != order]
        values = np.concatenate([bits for _, bits in given]).view(np.float32)
        models = np.repeat(np.arange(count, dtype=np.uint8), [len(bits) for _, bits in given])
        windows = _numbered(np.concatenate([flat for flat, _ in given]).reshape(-1, order), longer)
        del given
        windows, shared = sort_by_context(windows, size)
        level, places, longer, repeated = _level(windows, shared, values, models, count)
        if repeated >= 0:
            *context, word, number = windows[repeated].tolist()
            ngram = context[::-1] + [word] * (word != BOS)
            flaws.append(Flaw(int(models[number]), ngram, is_repeated=True))
        if levels:
            for links in (levels[0].parents, levels[0].suffixes):
                links[:] = places.take(links)
        levels.insert(0, level)
    ids, root = np.arange(size, dtype=np.int32), np.zeros(1, np.int32)
    if levels:
        levels[0].suffixes[:], levels[0].parents[:] = levels[0].words, 0
    levels.insert(0, _Level(root, root, root, ids, ids, unigrams, np.ones((count, 1), np.float32)))
    return _joined(levels, flaws)


@kernel
def _numbered(given: np.ndarray, longer: np.ndarray) -> np.ndarray:
    """The given rows and the suffixes of the longer ones, each with its number in a last column."""
    order = given.shape[1]
    windows = np.empty((len(given) + len(longer), order + 1), np.int32)
    for row in range(len(given)):
        for place in range(order):
            windows[row, place] = given[row, place]
        windows[row, order] = row
    for number in range(len(longer)):
        row = len(given) + number
        for place in range(order - 1):
            windows[row, place] = longer[number, place]
        windows[row, order - 1], windows[row, order] = longer[number, order], row
    return windows


@kernel
def _level(
    windows: np.ndarray, shared: np.ndarray, values: np.ndarray, models: np.ndarray, count: int
) -> tuple[_Level, np.ndarray, np.ndarray, int]:
    """Also the row or context of each longer window, the distinct ones, and one given twice."""
    order = windows.shape[1] - 1
    rows = contexts = 0
    for at in range(len(windows)):
        contexts += shared[at] < order - 1
        rows += (shared[at] < order) & (windows[at, order - 1] != BOS)
    parents, firsts = np.empty(contexts, np.int32), np.empty(contexts, np.int32)
    words, suffixes = np.empty(rows, np.int32), np.empty(rows, np.int32)
    starts, places = np.empty(contexts, np.int32), np.empty(len(windows) - len(values), np.int32)
    probabilities = np.full((count, rows), _NOT_GIVEN)
    backoffs = np.full((count, contexts), _NOT_GIVEN)
    distinct = np.empty((rows + contexts, order), np.int32)
    row = context = repeated = last = -1
    for at in range(len(windows)):
        word, number = windows[at, order - 1], windows[at, order]
        if shared[at] < order - 1:
            context, last = context + 1, last + 1
            firsts[context], starts[context] = windows[at, order - 2], row + 1
            parents[context] = _copy_window(windows, at, BOS, distinct, last)
        if shared[at] < order and word != BOS:
            row, last = row + 1, last + 1
            words[row], suffixes[row] = word, _copy_window(windows, at, word, distinct, last)
        if number >= len(values):
            places[number - len(values)] = context if word == BOS else row
        elif word == BOS:
            repeated = at if backoffs[models[number], context] >= 0 else repeated
            backoffs[models[number], context] = values[number]
        else:
            repeated = at if probabilities[models[number], row] >= 0 else repeated
            probabilities[models[number], row] = values[number]
    level = _Level(parents, firsts, starts, words, suffixes, probabilities, backoffs)
    return level, places, distinct, repeated


@inline
def _copy_window(windows: np.ndarray, at: int, word: int, copies: np.ndarray, to: int) -> int:
    for place in range(copies.shape[1] - 1):
        copies[to, place] = windows[at, place]
    copies[to, -1] = word
    return to


def _joined(levels: list[_Level], flaws: list[Flaw]) -> Merged:
    depths = np.cumsum([0, *(len(level.firsts) for level in levels)])
    row_starts = np.cumsum([0, *(len(level.words) for level in levels)]).tolist()
    for order, level in enumerate(levels[1:]):
        level.parents[:] += int(depths[order])
        level.suffixes[:] += row_starts[order]
        level.starts[:] += row_starts[order + 1]
    parents, firsts, starts, words, suffixes, probabilities, backoffs = (
        np.concatenate(columns, axis=-1) for columns in zip(*levels, strict=True)
    )
    tree = Tree(depths, parents, firsts, np.append(starts, len(words)), words, suffixes)
    models = list(map(Model, probabilities, backoffs))
    is_context = (probabilities >= 0).any(axis=0) & (words != EOS)
    is_context[row_starts[-2] :] = False
    for order in range(len(levels) - 1, 2, -1):
        rows = rows_of(tree, order)
        is_context[suffixes[rows][is_context[rows]]] = True
    for number, model in enumerate(models):
        if row := _fill(tree, model):
            order = int(np.searchsorted(row_starts, row, "right"))
            ngram = [int(column[row - row_starts[order - 1]]) for column in row_words(tree, order)]
            flaws.append(Flaw(number, ngram, is_repeated=False))
    return Merged(tree, models, is_context, flaws)


@kernel
def _fill(tree: Tree, model: Model) -> int | np.int64:
    """Back off for the rows that the model lacks. Stops at one whose context it lacks, if any."""
    probabilities, backoffs = model
    for context in range(1, len(backoffs)):
        is_given = backoffs[context] >= 0
        backoffs[context] = backoffs[context] if is_given else 1
        for row in rows_in(tree, context):
            if probabilities[row] < 0:
                probabilities[row] = backoffs[context] * probabilities[tree.suffixes[row]]
            elif not is_given:
                return np.int64(row)
    return 0

"""A back-off model as a tree of contexts, in which a context's parent is itself less a first word.

The contexts that end in one word, the *pivot*, form a branch that depends on the unigrams alone. So
a task can hold some of the branches and work on them by itself. The numbers of a model are arrays
beside the tree, with an entry for each row or for each context.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.ids.special import BOS

ROOT = 0
# What a context leaves to the shorter one, however its own probabilities were rounded.
LEAST_LEFT = 1e-6


class Tree(NamedTuple):
    """Contexts stand by length, then by parent, then by first word. A row is a context and a word.

    The root is the empty context, and has a row for every id. With each row, the tree holds its
    suffix. Each context is also a row, in the task of the word before its last.
    """

    depths: np.ndarray
    """Where the contexts of each length start, and where the longest end."""
    parents: np.ndarray
    firsts: np.ndarray
    """Each context's first word."""
    offsets: np.ndarray
    """Where each context's rows start."""
    words: np.ndarray
    """Each row's last word. They rise within a context."""
    suffixes: np.ndarray
    """The row of the same word in the parent."""


class Model(NamedTuple):
    """Plain probabilities and weights, in float32."""

    probabilities: np.ndarray
    backoffs: np.ndarray


def highest_order(tree: Tree) -> int:
    return len(tree.depths) - 1


def contexts_of(tree: Tree, order: int) -> slice:
    return slice(int(tree.depths[order - 1]), int(tree.depths[order]))


def rows_of(tree: Tree, order: int) -> slice:
    return slice(*tree.offsets[tree.depths[order - 1 : order + 1]].tolist())


def context_words(tree: Tree, order: int) -> Iterator[np.ndarray]:
    """A column for each word of the contexts of that order."""
    contexts: slice | np.ndarray = contexts_of(tree, order)
    for _ in range(order - 1):
        yield tree.firsts[contexts]
        contexts = tree.parents[contexts]


def rows_per_context(tree: Tree, order: int) -> np.ndarray:
    return np.diff(tree.offsets[tree.depths[order - 1] : tree.depths[order] + 1])


def row_words(tree: Tree, order: int) -> list[np.ndarray]:
    counts = rows_per_context(tree, order)
    context = [np.repeat(column, counts) for column in context_words(tree, order)]
    return [*context, tree.words[rows_of(tree, order)]]


@kernel
def subtree(tree: Tree, rows: np.ndarray, contexts: np.ndarray) -> Tree:
    """Just these, which rise. With each row they must hold its suffix and its context."""
    row_numbers = np.empty(len(tree.words), np.int32)
    words, suffixes = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    for number in range(len(rows)):
        row = np.uint64(rows[number])
        row_numbers[row], words[number] = number, tree.words[row]
        suffixes[number] = row_numbers[np.uint32(tree.suffixes[row])]
    numbers, offsets = np.empty(len(tree.parents), np.int32), np.empty(len(contexts) + 1, np.int64)
    parents, firsts = np.empty(len(contexts), np.int32), np.empty(len(contexts), np.int32)
    start, offsets[-1] = 0, len(rows)
    for number in range(len(contexts)):
        context = np.uint64(contexts[number])
        while start < len(rows) and rows[np.uint64(start)] < tree.offsets[context]:
            start += 1
        numbers[context], offsets[number], firsts[number] = number, start, tree.firsts[context]
        parents[number] = numbers[np.uint32(tree.parents[context])]
    depths = np.empty(len(tree.depths), np.int64)
    for order, depth in enumerate(tree.depths):
        depths[order] = _first_from(contexts, 0, len(contexts), depth)
    return Tree(depths, parents, firsts, offsets, words, suffixes)


@inline
def rows_in(tree: Tree, context: int) -> range:
    """Unsigned, or every access would test for a negative index."""
    at = np.uint64(context)
    return range(np.uint64(tree.offsets[at]), np.uint64(tree.offsets[at + np.uint64(1)]))


@inline
def summable(value: float) -> float:
    """Rounded so that sums below 4 are exact, and do not depend on how tasks share the terms."""
    return (value + 6.0) - 6.0


@kernel
def normalized(tree: Tree, probabilities: np.ndarray) -> Model:
    """With the weights under which each context sums to 1, if the unigrams do. Works in place.

    A context that leaves nothing to back off with, or no word to back off to, is scaled to fit.
    """
    backoffs = np.ones(len(tree.parents), np.float32)
    for context in range(1, len(backoffs)):
        own = shorter = 0.0
        for row in rows_in(tree, context):
            own += probabilities[row]
            shorter += probabilities[np.uint32(tree.suffixes[row])]
        left, room = 1 - own, max(1 - shorter, LEAST_LEFT)
        if own and (left < LEAST_LEFT or room == LEAST_LEFT):
            left = LEAST_LEFT
            for row in rows_in(tree, context):
                probabilities[row] *= (1 - left) / own
        backoffs[context] = left / room
    return Model(probabilities, backoffs)


@kernel
def stream_probabilities(
    tree: Tree, model: Model, stream: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """Of the ids at these places, whose pivots the tree holds. `<s>` opens every sentence."""
    found = np.empty(len(places))
    for number, place in enumerate(places):
        word, context = stream[place], ROOT
        probability = np.float64(model.probabilities[word])
        for back in range(1, len(tree.depths) - 1):
            context = longer_context(tree, context, back, stream[place - back])
            if context == ROOT:
                break
            row = row_of(tree, context, word)
            probability *= model.backoffs[context]
            probability = model.probabilities[row] if row >= 0 else probability
        found[number] = probability
    return found


@inline
def longer_context(tree: Tree, context: int, length: int, first: int) -> int:
    """The one of that length with a word more in front, or the root. Nothing precedes `<s>`."""
    start, end = tree.depths[length], tree.depths[length + 1]
    start, end = (
        _first_from(tree.parents, start, end, context),
        _first_from(tree.parents, start, end, context + 1),
    )
    found, is_open = _first_from(tree.firsts, start, end, first), tree.firsts[context] != BOS
    return found if is_open and found < end and tree.firsts[found] == first else ROOT


@inline
def row_of(tree: Tree, context: int, word: int) -> int:
    """Or -1."""
    row = _first_from(tree.words, tree.offsets[context], tree.offsets[context + 1], word)
    return row if row < tree.offsets[context + 1] and tree.words[row] == word else -1


@inline
def _first_from(rising: np.ndarray, start: int, end: int, value: int) -> int:
    while start < end:
        middle = (start + end) // 2
        start, end = (middle + 1, end) if rising[middle] < value else (start, middle)
    return start

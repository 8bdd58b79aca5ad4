"""Passing a number between each row and the context of the same words, which another task may hold.

No keys travel. Both sides hold the same set, and among those that two tasks share, sorting the rows
by last word gives the order in which the contexts stand. Task 0 stands for the unigrams.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.ngram.tree import Tree, contexts_of, highest_order, rows_of


class Route(NamedTuple):
    """Rows or contexts, by the task that has their other side."""

    places: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_rows(
        cls, tree: Tree, is_context: np.ndarray, task: int, task_of_word: np.ndarray
    ) -> Self:
        by_order = [np.zeros(0, np.int32)]
        for order in range(1 if task == 0 else 2, highest_order(tree)):
            rows = rows_of(tree, order)
            places = _grouped(tree.words[rows], len(task_of_word))[0] + rows.start
            by_order.append(places[is_context[places]])
        places = np.concatenate(by_order)
        by_task, offsets = _grouped(task_of_word[tree.words[places]], task_of_word[-1] + 1)
        return cls(places[by_task], offsets)

    @classmethod
    def of_contexts(cls, tree: Tree, task_of_word: np.ndarray) -> Self:
        tasks = np.zeros(len(tree.parents), np.int32)
        for order in range(3, highest_order(tree) + 1):
            contexts = contexts_of(tree, order)
            tasks[contexts] = (
                task_of_word[tree.firsts[contexts]] if order == 3 else tasks[tree.parents[contexts]]
            )
        places, offsets = _grouped(tasks[1:], task_of_word[-1] + 1)
        return cls(places + 1, offsets)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """What each task is sent."""
        return [values.take(self.places[start:end]) for start, end in pairwise(self.offsets)]

    def place(self, blocks: Sequence[bytes | memoryview], values: np.ndarray) -> np.ndarray:
        """Put what each task has sent in `values`."""
        for block, (start, end) in zip(blocks, pairwise(self.offsets), strict=True):
            values[self.places[start:end]] = np.frombuffer(block, values.dtype)
        return values


@kernel
def _grouped(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable sort's order, and where each key starts in it."""
    cursors = np.zeros(size + 2, np.int64)
    for key in keys:
        cursors[key + 2] += 1
    cursors = np.cumsum(cursors)
    places = np.empty(len(keys), np.int32)
    for place, key in enumerate(keys):
        places[cursors[key + 1]] = place
        cursors[key + 1] += 1
    return places, cursors[:-1]

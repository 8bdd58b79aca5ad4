"""Which task counts which n-grams.

An n-gram's key is its last context word, the *pivot*, and then the word before that. Each task has
a range of keys. So an n-gram, all that share its context, its left extensions and its suffixes down
to the bigram meet in one task. A pivot too frequent for one task is *split* over several, which
have no other; only its bigrams then have to be merged, and the first of those tasks owns them.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nnlm.arrays.compiled import inline, kernel

SECOND_BITS = 32


@dataclass(frozen=True)
class Ranges:
    starts: list[int]
    """The first key of each task, from 0 up."""
    vocabulary_size: int

    @classmethod
    def from_sample(cls, keys: np.ndarray, tasks: int, vocabulary_size: int) -> Self:
        """About `tasks` ranges that share the sampled keys evenly."""
        keys = np.sort(keys)
        pivots, starts = keys >> SECOND_BITS, {0}
        for key in keys[np.arange(1, tasks) * len(keys) // tasks].tolist():
            pivot = key >> SECOND_BITS
            first, end = np.searchsorted(pivots, [pivot, pivot + 1]).tolist()
            starts.add(pivot << SECOND_BITS)
            if end - first > len(keys) / tasks / 2:
                starts |= {key, pivot + 1 << SECOND_BITS}
        return cls(sorted(starts), vocabulary_size)

    def __len__(self) -> int:
        return len(self.starts)

    def owner(self, task: int) -> int:
        """The task that has the bigrams of this task's pivots."""
        return bisect_left(self.starts, self.starts[task] >> SECOND_BITS << SECOND_BITS)

    def task_holding(self, ngram: list[int]) -> int:
        """The task in whose file this n-gram of two or more words is, if it was seen."""
        second = ngram[-3] if len(ngram) > 2 else 0
        return bisect_right(self.starts, ngram[-2] << SECOND_BITS | second) - 1

    def is_split(self, task: int) -> bool:
        return any(start % (1 << SECOND_BITS) for start in self.starts[task : task + 2])

    @cached_property
    def router(self) -> tuple[np.ndarray, np.ndarray]:
        """For `task_of`: each pivot's first task, and each task's first key."""
        starts = np.array([*self.starts, np.iinfo(np.int64).max])
        first_keys = np.arange(self.vocabulary_size) << SECOND_BITS
        return (np.searchsorted(starts, first_keys, "right") - 1).astype(np.int32), starts


@inline
def task_of(router: tuple[np.ndarray, np.ndarray], pivot: int, second: int) -> int:
    first_tasks, starts = router
    task, key = first_tasks[pivot], np.int64(pivot) << SECOND_BITS | second
    while starts[task + 1] <= key:
        task += 1
    return task


@kernel
def group_by_task(
    values: np.ndarray,
    router: tuple[np.ndarray, np.ndarray],
    pivots: np.ndarray,
    seconds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The values by the task of their keys and otherwise in order, and each task's offset."""
    tasks = np.empty(len(values), np.uint32)
    cursors = np.zeros(len(router[1]) + 1, np.int64)
    for i in range(len(values)):
        tasks[i] = task_of(router, pivots[i], seconds[i])
        cursors[tasks[i] + 2] += 1
    cursors = np.cumsum(cursors)
    grouped = np.empty_like(values)
    for i in range(len(values)):
        grouped[cursors[tasks[i] + 1]] = values[i]
        cursors[tasks[i] + 1] += 1
    return grouped, cursors[:-1]

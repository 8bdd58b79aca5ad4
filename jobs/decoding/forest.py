"""A mixed model as the tasks hold it: a tree for each, with arrays that go with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.spark.cluster import Cluster
from jobs.spark.tasks import Blocks
from nnlm.arrays.spans import spread
from nnlm.ids.special import BOS
from nnlm.ngram.routes import Route
from nnlm.ngram.tree import Model, Tree, stream_probabilities
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Mixed, Ranked
from nnlm.store.tables import as_numpy, part_name, read_arrays, read_arrow, write_arrays

WORDS_NAME, TEXT_NAME = "words.arrow", "text.arrow"
# The driver adds up at most this many arrays of the vocabulary's size.
_MOST_SUMS = 64


@dataclass(frozen=True)
class Shelf:
    """Arrays of one kind, in a file for each task."""

    folder: Location

    def write(self, task: int, *arrays: np.ndarray) -> None:
        write_arrays(arrays, self.folder / part_name(task, "arrow"))

    def view(self, task: int) -> list[np.ndarray]:
        return read_arrays(self.folder / part_name(task, "arrow"))

    def read(self, task: int) -> list[np.ndarray]:
        """Writable, like the arrays that kernels make, so that each kernel is compiled once."""
        return [array.copy() for array in self.view(task)]


@dataclass(frozen=True)
class Forest:
    folder: Location
    task_words: list[int]
    """Each task's first pivot, and then the vocabulary's size."""
    tuned: Location | None = None
    """The folder whose numbers replace those of the mixture."""

    @classmethod
    def of(cls, mixed: Built[Mixed], ranked: Built[Ranked] | None = None) -> Self:
        tuned = ranked.folder if ranked and ranked.result.is_tuned else None
        return cls(mixed.folder, mixed.result.task_words, tuned)

    @property
    def tasks(self) -> range:
        return range(len(self.task_words) - 1)

    @property
    def size(self) -> int:
        return self.task_words[-1]

    @property
    def task_of_word(self) -> np.ndarray:
        return spread(np.array(self.tasks, np.int32), np.array(self.task_words))

    @property
    def trees(self) -> Shelf:
        return Shelf(self.folder / "trees")

    @property
    def models(self) -> Shelf:
        return Shelf((self.tuned or self.folder) / "models")

    def write_tree(self, task: int, tree: Tree, is_context: np.ndarray) -> None:
        rows = Route.of_rows(tree, is_context, task, self.task_of_word)
        Shelf(self.folder / "routes").write(
            task, *rows, *Route.of_contexts(tree, self.task_of_word)
        )
        self.trees.write(task, *tree)

    def row_route(self, task: int) -> Route:
        return Route(*Shelf(self.folder / "routes").view(task)[:2])

    def context_route(self, task: int) -> Route:
        return Route(*Shelf(self.folder / "routes").view(task)[2:])

    def to_rows(self, task: int, by_context: np.ndarray) -> Blocks:
        return enumerate(each.tobytes() for each in self.context_route(task).split(by_context))

    def word_bytes(self) -> np.ndarray:
        return as_numpy(pc.binary_length(mixed_words(self.folder)))

    def stream(self) -> np.ndarray:
        """The held-out text."""
        return read_arrays(self.folder / TEXT_NAME)[0]

    def text_places(self, task: int) -> np.ndarray:
        """Of the held-out tokens that follow one of this task's pivots."""
        stream = self.stream()
        return np.flatnonzero((self.task_of_word[stream[:-1]] == task) & (stream[1:] != BOS)) + 1

    def text_probabilities(self, task: int, tree: Tree, model: Model) -> np.ndarray:
        return stream_probabilities(tree, model, self.stream(), self.text_places(task))

    def bits_per_char(self, probabilities: Iterable[np.ndarray]) -> float | None:
        """From those of all tasks. An unknown word counts as its class, if the model has one."""
        _, (chars,) = read_arrays(self.folder / TEXT_NAME)
        found = np.concatenate(list(probabilities))
        return round(float(-np.log2(found[found > 0]).sum() / chars), 6) if chars else None

    def total(
        self, cluster: Cluster, function: Callable[[int], np.ndarray], step: str, total_bytes: float
    ) -> np.ndarray:
        """The sum of `function` over the tasks."""
        groups = [self.tasks[start::_MOST_SUMS] for start in self.tasks[:_MOST_SUMS]]
        sums = cluster.map(partial(_summed, function), groups, step=step, total_bytes=total_bytes)
        return reduce(np.add, sums)


def mixed_words(folder: Location) -> pa.Array:
    """As the ARPA file spells them."""
    return read_arrow(folder / WORDS_NAME)["token"].combine_chunks()


def _summed(function: Callable[[int], np.ndarray], tasks: range) -> np.ndarray:
    return reduce(np.add, map(function, tasks))

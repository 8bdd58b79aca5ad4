"""From the ranks to the best model of one size."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from jobs.decoding.forest import Forest, Shelf
from jobs.decoding.ranks import Ranks
from jobs.stage import Work
from nnlm.errors import NnlmError
from nnlm.ngram import arpa
from nnlm.ngram.fitting import Visits, improve, refit_unigrams, start_fit, unigram_sums
from nnlm.ngram.ranking import RANKS, context_ranks
from nnlm.ngram.tree import Tree, normalized, subtree
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Mixed, Ranked
from nnlm.store.tables import read_arrays

PASSES, UNIGRAM_PASSES = 3, 2


@dataclass(frozen=True)
class Pruned:
    """What is left of each task's tree."""

    folder: Location

    @property
    def trees(self) -> Shelf:
        return Shelf(self.folder / "trees")

    @property
    def models(self) -> Shelf:
        return Shelf(self.folder / "models")

    @property
    def places(self) -> Shelf:
        """Of its rows and its contexts, in the whole tree."""
        return Shelf(self.folder / "places")

    @property
    def _visits(self) -> Shelf:
        return Shelf(self.folder / "visits")

    def cut(self, forest: Forest, ranks: Ranks, least: int, task: int) -> None:
        (by_row,) = ranks.rows.read(task)
        whole = Tree(*forest.trees.view(task))
        contexts = np.flatnonzero(context_ranks(whole, by_row) >= least)
        rows = np.flatnonzero(by_row >= least)
        row_visits, context_visits, passed = ranks.visits.view(task)
        self.places.write(task, rows, contexts)
        self.trees.write(task, *subtree(whole, rows, contexts))
        self._visits.write(task, row_visits[rows], context_visits[contexts], passed[contexts])

    def unigram_sums(self, unigrams: np.ndarray, task: int) -> np.ndarray:
        visits = Visits(*self._visits.view(task)[:2])
        return unigram_sums(Tree(*self.trees.view(task)), visits, unigrams)

    def fit(self, unigrams: np.ndarray, task: int) -> None:
        tree, (*arrays, passed) = Tree(*self.trees.read(task)), self._visits.read(task)
        visits = Visits(*arrays)
        fit = start_fit(tree, visits, passed, unigrams)
        for _ in range(PASSES):
            improve(tree, visits, fit)
        self.models.write(task, *normalized(tree, fit.probabilities.astype(np.float32)))


def prune(work: Work, mixed: Built[Mixed], ranked: Built[Ranked]) -> Pruned | None:
    """None if the whole model fits."""
    forest, ranks = Forest.of(mixed, ranked), Ranks(ranked.folder)
    pruned = Pruned(work.scratch / "pruned")
    sizes, visits = read_arrays(ranks.totals)
    sizes = np.cumsum(sizes[::-1])[::-1] + arpa.frame_bytes(mixed.result.rows)
    least = _least_rank(sizes, work.settings.arpa.max_mb or np.inf)
    if sizes[least] == sizes[0]:
        return None
    work.cluster.map(partial(pruned.cut, forest, ranks, least), forest.tasks, step="pruning")
    unigrams, left = forest.models.view(0)[0][: forest.size].astype(float), sizes[least] // 8
    for _ in range(UNIGRAM_PASSES):
        sums = forest.total(work.cluster, partial(pruned.unigram_sums, unigrams), "fitting", left)
        unigrams = refit_unigrams(visits, sums)
    work.cluster.map(
        partial(pruned.fit, unigrams), forest.tasks, step="fitting", total_bytes=left * 8
    )
    return pruned


def _least_rank(sizes: np.ndarray, max_mb: float) -> int:
    """`sizes` are those of the file with each rank and all above it."""
    least = int(np.count_nonzero(sizes > max_mb * 1e6))
    if least == RANKS:
        raise NnlmError(
            f"arpa.max_mb is {max_mb:g}, but the words alone take {sizes[-1] / 1e6:.3g} MB. Raise "
            "it, or keep fewer words, with vocab.max_size or a smaller text.lexicon."
        )
    return least

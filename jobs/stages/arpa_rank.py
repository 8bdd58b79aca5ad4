"""What each n-gram is worth, for any size. Only numbers without keys move between the tasks."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from jobs.decoding.forest import Forest, Shelf
from jobs.decoding.ranks import Ranks
from jobs.decoding.tuning import tune
from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.ids.special import BOS, EOS
from nnlm.ngram.fitting import Visits
from nnlm.ngram.ranking import bytes_by_rank, context_ranks, line_bytes, rank_rows
from nnlm.ngram.tree import ROOT, Model, Tree, contexts_of
from nnlm.ngram.visits import next_visits
from nnlm.store.record import Built
from nnlm.store.results import Mixed, Ranked
from nnlm.store.tables import write_arrays

# The chain takes a word for each of the longest context's, and these many more to settle.
SETTLING_STEPS = 5


def build(work: Work, mixed: Built[Mixed]) -> Ranked:
    forest, highest, cluster = Forest.of(mixed), len(mixed.result.rows), work.cluster
    is_tuned, bits = bool(mixed.result.fitted_tokens), None
    if is_tuned:
        forest = replace(forest, tuned=work.folder)
        bits = tune(cluster, Forest.of(mixed), forest)
    exchange = partial(cluster.exchange, items=forest.tasks, partitions=len(forest.tasks))
    visits, steps = None, highest - 1 + SETTLING_STEPS
    for number in range(steps):
        step = _Step(forest, visits, Shelf(work.scratch / f"visits-{number}"))
        exchange(step.send, gather=step.receive, step=f"weighing contexts, {number + 1} of {steps}")
        visits = step.after
    ranks, shelves = (
        Ranks(work.folder),
        [Shelf(work.scratch / f"ranks-{n}") for n in range(highest - 2)],
    )
    shelves.append(ranks.rows)
    rank = partial(_rank, step, ranks.visits, shelves[0], sum(mixed.result.rows))
    unigram_visits = forest.total(cluster, rank, "ranking n-grams", np.inf)
    for before, after in pairwise(shelves):
        lift = _Lift(forest, before, after)
        exchange(lift.send, gather=lift.receive, step="keeping contexts")
    sizes = forest.total(
        cluster, partial(_sizes, forest, ranks.rows), "adding up sizes", mixed.size
    )
    unigrams = forest.models.view(0)[0][: forest.size]
    write_arrays([sizes, unigram_visits + unigram_visits[BOS] * unigrams], ranks.totals)
    return Ranked(is_tuned=is_tuned, bits_per_char=bits)


@dataclass(frozen=True)
class _Step:
    """One word of the chain. A block holds the root's flow, some unigrams and then longer rows."""

    forest: Forest
    before: Shelf | None
    after: Shelf

    def open(self, task: int) -> tuple[Tree, Model]:
        return Tree(*self.forest.trees.view(task)), Model(*self.forest.models.view(task))

    def send(self, task: int) -> Blocks:
        tree, model = self.open(task)
        visits = self.before.read(task)[0] if self.before else _at_words(tree, model.probabilities)
        rows = next_visits(tree, model, visits)[0]
        flow, rows[BOS], bounds = rows[BOS], rows[EOS], self.forest.task_words
        for other, longer in enumerate(self.forest.row_route(task).split(rows)):
            unigrams = np.append(flow, rows[bounds[other] : bounds[other + 1]])
            yield other, b"".join([unigrams.data, longer.astype(np.float32).data])

    def receive(self, task: int, blocks: list[bytes]) -> None:
        tree, model = self.open(task)
        first, end = self.forest.task_words[task : task + 2]
        sums = np.sum([np.frombuffer(block, float, 1 + end - first) for block in blocks], axis=0)
        longer = [memoryview(block)[sums.nbytes :] for block in blocks]
        visits = self.forest.context_route(task).place(
            longer, np.ones(len(tree.parents), np.float32)
        )
        words = contexts_of(tree, 2)
        visits[words] = sums[0] * _at_words(tree, model.probabilities)[words]
        visits[words] += sums[1 + tree.firsts[words] - first]
        self.after.write(task, visits)


def _at_words(tree: Tree, probabilities: np.ndarray) -> np.ndarray:
    """The visits after one word that was drawn from the unigrams. `</s>` leads on to `<s>`."""
    visits, words = np.zeros(len(tree.parents), np.float32), tree.firsts[contexts_of(tree, 2)]
    visits[ROOT], visits[contexts_of(tree, 2)] = (
        1,
        probabilities[np.where(words == BOS, EOS, words)],
    )
    return visits


def _rank(last: _Step, visited: Shelf, ranked: Shelf, all_rows: int, task: int) -> np.ndarray:
    """Returns this task's share of the unigrams' visits."""
    (tree, model), (contexts,) = last.open(task), last.after.read(task)
    rows, flows = next_visits(tree, model, contexts)
    visits, passed = (
        Visits(rows.astype(np.float32), contexts),
        (flows * model.backoffs).astype(np.float32),
    )
    visited.write(task, *visits, passed)
    forest, shares = last.forest, rows[: last.forest.size].copy()
    del rows, flows
    tree, unigrams = (
        Tree(*forest.trees.read(task)),
        model.probabilities[: forest.size].astype(float),
    )
    sizes = line_bytes(tree, forest.word_bytes())
    ranked.write(task, rank_rows(tree, visits, passed, unigrams, sizes, all_rows))
    return shares


@dataclass(frozen=True)
class _Lift:
    """A row must stay as long as any that it is the context of. Each round settles one order."""

    forest: Forest
    before: Shelf
    after: Shelf

    def send(self, task: int) -> Blocks:
        tree = Tree(*self.forest.trees.view(task))
        ranks = context_ranks(tree, self.before.read(task)[0])
        return self.forest.to_rows(task, ranks.clip(0).astype(np.uint16))

    def receive(self, task: int, blocks: list[bytes]) -> None:
        (ranks,) = self.before.view(task)
        needed = self.forest.row_route(task).place(blocks, np.zeros_like(ranks))
        self.after.write(task, np.maximum(ranks, needed))


def _sizes(forest: Forest, ranked: Shelf, task: int) -> np.ndarray:
    tree, (ranks,) = Tree(*forest.trees.view(task)), ranked.read(task)
    contexts = context_ranks(tree, ranks)
    sizes = line_bytes(Tree(*forest.trees.read(task)), forest.word_bytes())
    sizes[: forest.size] *= task == 0
    return bytes_by_rank(ranks, contexts, sizes)

"""The n-gram model as one ARPA file: as it was smoothed, or mixed, or pruned to a size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from jobs.decoding.forest import Forest, Shelf, mixed_words
from jobs.decoding.pruning import Pruned, prune
from jobs.joined_file import Share, write_joined
from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.ids.special import BOS
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.ngram import arpa
from nnlm.ngram.mixing import unknown_words_of
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.ngram.tree import Model, Tree, highest_order, row_words, rows_of
from nnlm.store.layout import ARPA_NAME
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Arpa, Mixed, NgramModel, Ranked, Vocab


def write_smoothed(work: Work, model: Built[NgramModel], vocab: Built[Vocab]) -> Arpa:
    read = partial(ModelRows.read, model.folder, highest=model.result.order)
    writer = partial(_writer, _vocabulary_words, vocab.folder, unknown_words_of(vocab.result))
    _write(work, model_parts(model), model.result.rows, read, writer)
    return Arpa()


def write_mixed(work: Work, mixed: Built[Mixed], ranked: Built[Ranked] | None) -> Arpa:
    forest, pruned = Forest.of(mixed, ranked), prune(work, mixed, ranked) if ranked else None
    export = _Export(forest, pruned, Shelf(work.scratch / "rows"))
    written = work.cluster.exchange(
        export.send, forest.tasks, export.write, len(forest.tasks), step="placing back-off weights"
    )
    parts = sorted(part for parts, _ in written for part in parts)
    rows = np.bincount([part.order - 1 for part in parts], [part.rows for part in parts])
    counts = [int(count) for order, count in enumerate(rows, 1) if count or order == 2]
    writer = partial(_writer, mixed_words, mixed.folder, mixed.result.unknown_words)
    _write(work, parts, counts, export.read, writer)
    bits = forest.bits_per_char(probabilities for _, probabilities in written)
    return Arpa(rows=counts, bits_per_char=bits)


@dataclass(frozen=True)
class _Export:
    """Each context's weight goes to the task that has it as a row."""

    forest: Forest
    pruned: Pruned | None
    log_numbers: Shelf

    def send(self, task: int) -> Blocks:
        backoffs = np.ones(len(Tree(*self.forest.trees.view(task)).parents), np.float32)
        tree, model = self._open(task)
        contexts = self.pruned.places.view(task)[1] if self.pruned else slice(None)
        backoffs[contexts] = arpa.as_written(model.backoffs, np.diff(tree.offsets) > 0)
        return self.forest.to_rows(task, backoffs)

    def write(self, task: int, blocks: list[bytes]) -> tuple[list[ModelPart], np.ndarray]:
        """Also returns the probabilities of the task's held-out tokens."""
        backoffs = np.ones(len(Tree(*self.forest.trees.view(task)).words), np.float32)
        self.forest.row_route(task).place(blocks, backoffs)
        backoffs = backoffs[self.pruned.places.view(task)[0]] if self.pruned else backoffs
        tree, model = self._open(task)
        with np.errstate(divide="ignore"):  # A closed vocabulary gives `<unk>` nothing.
            log_probs = np.minimum(np.log10(model.probabilities), 0)
        log_probs[BOS] = 0
        self.log_numbers.write(task, log_probs, np.log10(backoffs))
        orders, lengths = (
            range(1 if task == 0 else 2, highest_order(tree) + 1),
            self.forest.word_bytes(),
        )
        parts = [arpa.measured_part(self._rows(order, task), task, lengths) for order in orders]
        return parts, self.forest.text_probabilities(task, tree, model)

    def read(self, part: ModelPart) -> ModelRows:
        return self._rows(part.order, part.task)

    def _rows(self, order: int, task: int) -> ModelRows:
        tree = Tree(*(self.pruned or self.forest).trees.view(task))
        log_probs, log_backoffs = (
            each[rows_of(tree, order)] for each in self.log_numbers.view(task)
        )
        return ModelRows(row_words(tree, order), log_probs, log_backoffs)

    def _open(self, task: int) -> tuple[Tree, Model]:
        holder = self.pruned or self.forest
        return Tree(*holder.trees.read(task)), Model(*holder.models.read(task))


def _write(
    work: Work,
    parts: list[ModelPart],
    counts: list[int],
    read: Callable[[ModelPart], ModelRows],
    writer: Callable[[], arpa.ArpaWriter],
) -> None:
    pieces: list[bytes | Share] = [arpa.header(counts)]
    for order in range(1, len(counts) + 1):
        pieces.append(arpa.heading(order))
        pieces += [Share(part, arpa.text_bytes(part)) for part in parts if part.order == order]
    write_joined(work, ARPA_NAME, [*pieces, arpa.FOOTER], partial(_render, read, writer))


def _render(
    read: Callable[[ModelPart], ModelRows], writer: Callable[[], arpa.ArpaWriter], part: ModelPart
) -> Iterator[np.ndarray]:
    return writer().lines(read(part))


@lru_cache(maxsize=1)
def _writer(
    words: Callable[[Location], pa.Array], folder: Location, unknown_words: float
) -> arpa.ArpaWriter:
    return arpa.ArpaWriter(words(folder), unknown_words)


def _vocabulary_words(folder: Location) -> pa.Array:
    return cached_vocabulary(folder).tokens

"""The smoothed model. Each task smooths the counts of one range; only back-off weights move."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.counts.ngram_tables import ngram_file, read_counts
from nnlm.counts.ranges import Ranges
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.ngram.arpa import measured_part
from nnlm.ngram.backoffs import route_backoffs
from nnlm.ngram.discounts import Smoothing, smoothing_of
from nnlm.ngram.estimation import model_rows
from nnlm.ngram.model_tables import ModelPart, ModelRows
from nnlm.ngram.smoothing import Level, unigram_level
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import NgramCounts, NgramModel, Vocab
from nnlm.store.tables import as_numpy


def build(work: Work, counted: Built[NgramCounts], vocab: Built[Vocab]) -> NgramModel:
    size = vocab.result.size
    smoothings = [
        smoothing_of(work.settings.ngram, order, counts_of_counts, size)
        for order, counts_of_counts in enumerate(counted.result.counts_of_counts, 1)
    ]
    ranges = Ranges(counted.result.ranges, size)
    estimate = _Estimate(smoothings, ranges, counted.folder, vocab.folder, work.folder)
    by_task = work.cluster.exchange(
        estimate.send_backoffs, range(len(ranges)), estimate.write, len(ranges), step="smoothing"
    )
    parts = [part for written in by_task for part in written]
    orders = range(1, len(smoothings) + 1)
    return NgramModel(
        order=len(smoothings),
        rows=[sum(part.rows for part in parts if part.order == order) for order in orders],
        discounts=[list(smoothing.discounts) for smoothing in smoothings],
        fallback_orders=[order for order in orders if smoothings[order - 1].is_fallback],
        parts=[list(part) for part in parts],
    )


@dataclass(frozen=True)
class _Estimate:
    smoothings: list[Smoothing]
    ranges: Ranges
    counts: Location
    vocab: Location
    folder: Location

    @property
    def highest(self) -> int:
        return len(self.smoothings)

    def send_backoffs(self, task: int) -> Blocks:
        """Each block is the order of the n-grams that it is for, and then their weights."""
        for order in range(2, self.highest + 1):
            if self._holder(order, task) == task:
                routed = route_backoffs(self._level(order, task), self.ranges)
                for destination, weights in enumerate(routed):
                    if len(weights):
                        yield destination, b"".join([weights.data, bytes([order - 1])])

    def write(self, task: int, blocks: list[bytes]) -> list[ModelPart]:
        lengths = as_numpy(pc.binary_length(cached_vocabulary(self.vocab).tokens))
        by_word = np.empty(self.ranges.vocabulary_size, np.float32)
        parts, lower = [], None
        for order in range(1, self.highest + 1):
            level = self._level(order, task)
            if lower:
                level.interpolate(lower, by_word)
            if self._holder(order, task) == task:
                rows = self._rows(level, [block for block in blocks if block[-1] == order])
                rows.write(self.folder, task, self.highest)
                parts.append(measured_part(rows, task, lengths))
            lower = level
        return parts

    def _holder(self, order: int, task: int) -> int:
        """The task in whose file this task finds its n-grams of that order."""
        return 0 if order == 1 else self.ranges.owner(task) if order == 2 else task

    def _level(self, order: int, task: int) -> Level:
        file = ngram_file(self.counts, order, self._holder(order, task))
        ngrams, smoothing = read_counts(file, order, self.highest), self.smoothings[order - 1]
        if order == 1:
            return unigram_level(ngrams, smoothing, self.ranges.vocabulary_size)
        return Level(ngrams, smoothing)

    def _rows(self, level: Level, blocks: list[bytes]) -> ModelRows:
        weights = np.frombuffer(b"".join(memoryview(block)[:-1] for block in blocks), np.float32)
        is_highest = level.ngrams.order == self.highest
        return model_rows(level, None if is_highest else weights, self.ranges.vocabulary_size)

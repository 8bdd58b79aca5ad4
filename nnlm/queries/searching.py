"""The tables and the text that count queries search: read each time, or indexed in memory."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from nnlm.counts.ngram_search import NgramRows
from nnlm.counts.occurrences import IndexedPartSearch, PartSearch
from nnlm.errors import NnlmError
from nnlm.queries.tables import Tables
from nnlm.store.layout import STAGES
from nnlm.store.results import Cooccurrences, NgramCounts, Tokenized
from nnlm.store.runs import PublishedRun
from nnlm.store.tables import as_numpy, part_name, read_parquet

if TYPE_CHECKING:
    from nnlm.corpus.parts import Part

INDEX_BYTES = 2 << 30


class Searching(Tables):
    def __init__(self, published: PublishedRun) -> None:
        super().__init__(published)
        self._indexed_ngrams: dict[int, dict[int, NgramRows]] = {}
        self._indexed_pairs: list[list[np.ndarray]] = []
        self._indexed_text: list[PartSearch] = []

    def index_counts(self) -> None:
        """Spend some seconds now, so that `count`, `top` and `collocations` take milliseconds.

        It fills at most 2 GB of memory. What does not fit is read for each query, as before.
        """
        counted, room = self.stages.find(NgramCounts), INDEX_BYTES
        for order, rows in enumerate(counted.result.rows[1:] if counted else (), 2):
            room -= rows * 8 * (order + 1)  # Each word and its posting, and the count.
            if room >= 0 and order not in self._indexed_ngrams:
                self._indexed_ngrams[order] = {
                    task: self._ngram_file(order, task).indexed(len(self.vocabulary))
                    for task in self._tasks(order)
                }
        room -= 8 * self.stages.need(Tokenized).result.tokens
        if room >= 0 and not self._indexed_text:
            with suppress(FileNotFoundError):  # A copy of a run has no text.
                self._indexed_text = list(map(IndexedPartSearch, self._parts()))
        cells = pairs.result.rows_by_file if (pairs := self.stages.find(Cooccurrences)) else []
        if 12 * sum(cells) <= room:
            self._indexed_pairs = list(map(self._pair_file, range(len(cells))))

    def _pair_row(self, word: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns and weights of the word's co-occurrences."""
        first_words = self.stages.need(Cooccurrences).result.row_starts
        number = bisect_right(first_words, word) - 1
        starts, columns, weights = self._pair_file(number)
        cells = slice(*starts[word - first_words[number] :][:2])
        return columns[cells], weights[cells]

    def _pair_file(self, number: int) -> list[np.ndarray]:
        """Where each of its words' cells start, and their columns and weights."""
        if self._indexed_pairs:
            return self._indexed_pairs[number]
        matrix = self.stages.need(Cooccurrences)
        rows, *cells = map(as_numpy, read_parquet(matrix.folder / part_name(number)).columns)
        first, end = matrix.result.row_starts[number : number + 2]
        return [np.searchsorted(rows, np.arange(first, end + 1, dtype=rows.dtype)), *cells]

    def _tasks(self, order: int) -> list[int]:
        """Those that wrote a file of this order."""
        from nnlm.counts.ranges import Ranges

        counted = self.stages.need(NgramCounts).result
        if order > len(counted.rows):
            raise NnlmError(
                f"This run counted 1 to {len(counted.rows)} tokens in a row (ngram.order), "
                f"not {order}."
            )
        ranges = Ranges(counted.ranges, len(self.vocabulary))
        return [task for task in range(len(ranges)) if order > 2 or ranges.owner(task) == task]

    def _ngram_file(self, order: int, task: int) -> NgramRows:
        if order in self._indexed_ngrams:
            return self._indexed_ngrams[order][task]
        from nnlm.counts.ngram_tables import ngram_file, word_columns

        file = ngram_file(self.stages.need(NgramCounts).folder, order, task)
        *words, counts = map(as_numpy, read_parquet(file, [*word_columns(order), "count"]).columns)
        return NgramRows(words, counts)

    def _text(self, words: list[str]) -> Iterator[PartSearch]:
        try:
            yield from self._indexed_text or map(PartSearch, self._parts())
        except FileNotFoundError:
            raise NnlmError(
                f"No table of this run has {' '.join(words)!r}, and a copy of a run does not hold "
                "the tokenized text. Ask the output that it was copied from."
            ) from None

    def _parts(self) -> Iterator["Part"]:
        from nnlm.corpus.manifest import read_manifest

        root = self.published.folder.parent.parent / STAGES / Tokenized.stage
        return (info.read(root) for info in read_manifest(self.stages.need(Tokenized)))

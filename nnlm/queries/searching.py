"""The n-grams and the text that count queries search: read each time, or indexed in memory."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from nnlm.counts.ngram_search import NgramRows
from nnlm.counts.occurrences import IndexedPartSearch, PartSearch
from nnlm.errors import NnlmError
from nnlm.queries.tables import Tables
from nnlm.store.layout import STAGES
from nnlm.store.results import NgramCounts, Tokenized
from nnlm.store.runs import PublishedRun
from nnlm.store.tables import as_numpy, read_parquet

if TYPE_CHECKING:
    from nnlm.corpus.parts import Part

INDEX_BYTES = 2 << 30


class Searching(Tables):
    def __init__(self, published: PublishedRun) -> None:
        super().__init__(published)
        self._indexed_ngrams: dict[int, dict[int, NgramRows]] = {}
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
        if 8 * self.stages.need(Tokenized).result.tokens <= room and not self._indexed_text:
            with suppress(FileNotFoundError):  # A copy of a run has no text.
                self._indexed_text = list(map(IndexedPartSearch, self._parts()))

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

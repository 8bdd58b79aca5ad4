"""How often words stand in the whole corpus: alone, in a row, and near each other."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from nnlm.arrays.ranking import highest
from nnlm.counts.word_counts import best_collocates, counts_by_id, is_word, occurrences_of
from nnlm.errors import NnlmError
from nnlm.ids.special import FIRST_WORD
from nnlm.queries.tables import Tables
from nnlm.store.layout import STAGES
from nnlm.store.results import Cooccurrences, NgramCounts, Terms, Tokenized, WordCounts
from nnlm.store.tables import as_numpy, part_name, read_parquet

if TYPE_CHECKING:
    from nnlm.corpus.parts import Part


class Neighbour(NamedTuple):
    token: str
    weight: float
    probability: float
    """The weight's share of its row."""


class Collocation(NamedTuple):
    token: str
    count: float  # type: ignore[assignment]
    log_dice: float


class Ngram(NamedTuple):
    ngram: str
    """Its tokens, with spaces between them."""
    count: int  # type: ignore[assignment]


class Term(NamedTuple):
    term: str
    count: int  # type: ignore[assignment]
    score: float
    """Above 0 it is likely to be a term."""


class CountQueries(Tables):
    def count(self, tokens: str | Sequence[str]) -> int:
        """How often these words stand in a row. They are cut as the corpus was."""
        words = self.query_tokens(tokens if isinstance(tokens, str) else " ".join(tokens))
        if len(words) < 2:
            return sum(map(self._count_of, words))
        counted = self.stages.find(NgramCounts)
        is_known = all(word in self.vocabulary for word in words)
        if counted and is_known and len(words) <= len(counted.result.rows):
            return self._count_in_table(self.vocabulary.ids(words).tolist())
        if not all(map(self._count_of, words)):
            return 0
        from nnlm.counts.occurrences import occurrences

        return sum(len(occurrences(part, words)[0]) for part in self._parts(words))

    def cooccurrences(self, word: str, k: int | None = 10) -> list[Neighbour]:
        """The words that stand near `word` most, or all of them if k is None."""
        if len(words := self.query_tokens(word)) > 1 and self.count(words):
            raise NnlmError(
                f"{word!r} is cut as {' '.join(words)!r}, and `cooccur` has single words. "
                "`collocations` takes a phrase."
            )
        columns, weights = self._row(self.query_id(word))
        best = highest(weights, k)
        tokens = self.vocabulary.tokens.take(columns[best]).to_pylist()
        return list(
            map(Neighbour, tokens, weights[best].tolist(), (weights[best] / weights.sum()).tolist())
        )

    def collocations(
        self, word: str, k: int | None = 10, window: int | None = None
    ) -> list[Collocation]:
        """The words that belong most with a word or phrase, by logDice.

        They stand within `window` tokens of it, or else within the run's `cooccur.window`.
        """
        if window is not None and window < 1:
            raise NnlmError(f"The window is {window}. Make it at least one token.")
        words = self.query_tokens(word)
        if not (occurs := self.count(words)):
            raise NnlmError(f"{word!r} is not in the corpus.{self.vocabulary.suggestion(word)}")
        is_word_of_table = len(words) == 1 and words[0] in self.vocabulary
        if is_word_of_table and not window and self.stages.find(Cooccurrences):
            ids, together = self._row(self.vocabulary.id(words[0]))
        else:
            ids, together = self._around(words, window or self.settings["cooccur.window"])
        others = ~np.isin(ids, self.vocabulary.ids(words)) & (ids >= FIRST_WORD)
        ids, together = ids[others], together[others]
        tokens, counts = self.vocabulary.tokens.take(ids), self._counts[ids]
        return [Collocation(*row) for row in best_collocates(tokens, counts, together, occurs, k)]

    def top(
        self, order: int = 1, k: int = 10, containing: str | None = None, punctuation: bool = True
    ) -> list[Ngram]:
        """The commonest n-grams of the vocabulary's words, or of those that hold `containing`."""
        inside = self.query_tokens(containing) if containing is not None else []
        if order < (least := max(len(inside), 1)):
            why = f", since {containing!r} is cut as {' '.join(inside)!r}" * (least > 1)
            raise NnlmError(f"The order is {order}. Make it at least {least}{why}.")
        if containing is not None and not (inside and all(w in self.vocabulary for w in inside)):
            return []
        wanted, tokens = self.vocabulary.ids(inside), self.vocabulary.tokens
        allowed = (np.arange(len(tokens)) >= FIRST_WORD) & (punctuation or is_word(tokens))
        found = []
        for *columns, counts in self._ngram_columns(order):
            fits = np.all([allowed[column] for column in columns], axis=0) & (counts > 0)
            rows = np.flatnonzero(fits & _hold(columns, wanted))
            floor = counts[rows[highest(counts[rows], k)]].min(initial=np.iinfo(np.int64).max)
            rows = rows[counts[rows] >= floor]
            # Ties go by id, so that the answer does not depend on how rows are spread over files.
            rows = rows[np.lexsort([*(c[rows] for c in reversed(columns)), -counts[rows]])[:k]]
            found += [(-int(counts[row]), [int(c[row]) for c in columns]) for row in rows]
        return [
            Ngram(" ".join(tokens.take(ids).to_pylist()), -count)
            for count, ids in sorted(found)[:k]
        ]

    def terms(self, k: int | None = 20) -> list[Term]:
        """The corpus's own words and phrases, which the segmenter splits, the best first."""
        table = read_parquet(self.stages.need(Terms).folder / part_name(0))
        best = table.take(highest(as_numpy(table["score"]), k))
        return list(map(Term, *best.to_pydict().values()))

    @cached_property
    def _counts(self) -> np.ndarray:
        return counts_by_id(self.stages, self.vocabulary)

    def _count_of(self, word: str) -> int:
        if word in self.vocabulary:
            return int(self._counts[self.vocabulary.id(word)])
        if counted := self.stages.find(WordCounts):
            return int(occurrences_of(counted, pa.array([word]))[0])
        from nnlm.counts.occurrences import occurrences

        return sum(len(occurrences(part, [word])[0]) for part in self._parts([word]))

    def _count_in_table(self, ids: list[int]) -> int:
        from nnlm.counts.ranges import Ranges

        ranges = Ranges(self.stages.need(NgramCounts).result.ranges, len(self.vocabulary))
        *words, counts = self._ngram_file(len(ids), ranges.task_holding(ids))
        return int(counts[_hold(words, np.array(ids))].sum())

    def _ngram_columns(self, order: int) -> Iterator[list[np.ndarray]]:
        """The words and counts of each file."""
        if order == 1:
            yield [np.arange(len(self.vocabulary)), self._counts]
            return
        from nnlm.counts.ranges import Ranges

        counted = self.stages.need(NgramCounts).result
        if order > len(counted.rows):
            raise NnlmError(
                f"This run counted 1 to {len(counted.rows)} tokens in a row (ngram.order), "
                f"not {order}."
            )
        ranges = Ranges(counted.ranges, len(self.vocabulary))
        for task in range(len(ranges)):
            if order > 2 or ranges.owner(task) == task:
                yield self._ngram_file(order, task)

    def _ngram_file(self, order: int, task: int) -> list[np.ndarray]:
        from nnlm.counts.ngram_tables import ngram_file, word_columns

        file = ngram_file(self.stages.need(NgramCounts).folder, order, task)
        return list(map(as_numpy, read_parquet(file, [*word_columns(order), "count"]).columns))

    def _row(self, word: int) -> tuple[np.ndarray, np.ndarray]:
        matrix = self.stages.need(Cooccurrences)
        file = matrix.folder / part_name(bisect_right(matrix.result.row_starts, word) - 1)
        rows, columns, weights = map(as_numpy, read_parquet(file).columns)
        cells = slice(*np.searchsorted(rows, np.array([word, word + 1], rows.dtype)))
        return columns[cells], weights[cells]

    def _around(self, words: list[str], window: int) -> tuple[np.ndarray, np.ndarray]:
        from nnlm.counts.occurrences import words_around

        near = Counter[str]()
        for part in self._parts(words):
            near.update(words_around(part, words, window))
        ids = self.vocabulary.ids(list(near))
        order = np.argsort(ids)
        return ids[order], np.array([*near.values()], np.int64)[order]

    def _parts(self, words: list[str]) -> Iterator["Part"]:
        from nnlm.corpus.manifest import read_manifest

        root = self.published.folder.parent.parent / STAGES / Tokenized.stage
        try:
            yield from (info.read(root) for info in read_manifest(self.stages.need(Tokenized)))
        except FileNotFoundError:
            raise NnlmError(
                f"No table of this run has {' '.join(words)!r}, and a copy of a run does not hold "
                "the tokenized text. Ask the output that it was copied from."
            ) from None


def _hold(columns: list[np.ndarray], ids: np.ndarray) -> np.ndarray:
    """Which n-grams have these ids in a row."""
    holds = np.zeros(len(columns[0]), bool)
    for start in range(len(columns) - len(ids) + 1):
        holds |= np.all([c == id_ for c, id_ in zip(columns[start:], ids, strict=False)], axis=0)
    return holds

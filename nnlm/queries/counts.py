"""How often words stand in the whole corpus: alone, in a row, and near each other."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.ranking import highest
from nnlm.counts.ngram_search import NgramRows
from nnlm.counts.word_counts import best_collocates, counts_by_id, is_word, occurrences_of
from nnlm.errors import NnlmError
from nnlm.ids.special import FIRST_WORD
from nnlm.queries.searching import Searching
from nnlm.store.results import Cooccurrences, NgramCounts, Terms, WordCounts
from nnlm.store.tables import as_numpy, part_name, read_parquet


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


class CountQueries(Searching):
    def count(self, tokens: str | Sequence[str]) -> int:
        """How often these words stand in a row. They are cut as the corpus was."""
        words = self.query_tokens(tokens if isinstance(tokens, str) else " ".join(tokens))
        if len(words) < 2:
            return sum(map(self._count_of, words))
        counted = self.stages.find(NgramCounts)
        is_known = all(word in self.vocabulary for word in words)
        if counted and is_known and len(words) <= len(counted.result.rows):
            return self._count_in_table(self.vocabulary.ids(words).tolist())
        return self._count_in_text(words) if all(map(self._count_of, words)) else 0

    def cooccurrences(self, word: str, k: int | None = 10) -> list[Neighbour]:
        """The `k` words that stand near `word` most, or all of them if k is None.

        Each is `(token, weight, probability)`, where the last is the weight's share of them all.
        """
        if len(words := self.query_tokens(word)) > 1 and self.count(words):
            raise NnlmError(
                f"{word!r} is cut as {' '.join(words)!r}, and `cooccur` has single words. "
                "`collocations` takes a phrase."
            )
        columns, weights = self._pair_row(self.query_id(word))
        best = highest(weights, k)
        tokens = self.vocabulary.tokens.take(columns[best]).to_pylist()
        return list(
            map(Neighbour, tokens, weights[best].tolist(), (weights[best] / weights.sum()).tolist())
        )

    def collocations(
        self, word: str, k: int | None = 10, window: int | None = None
    ) -> list[Collocation]:
        """The words that belong most with a word or phrase, as `(token, count, log_dice)`.

        They stand within `window` tokens of it, or else within the run's `cooccur.window`.
        """
        if window is not None and window < 1:
            raise NnlmError(f"The window is {window}. Make it at least one token.")
        words = self.query_tokens(word)
        if not (occurs := self.count(words)):
            raise NnlmError(f"{word!r} is not in the corpus.{self.vocabulary.suggestion(word)}")
        is_word_of_table = len(words) == 1 and words[0] in self.vocabulary
        if is_word_of_table and not window and self.stages.find(Cooccurrences):
            ids, together = self._pair_row(self.vocabulary.id(words[0]))
        else:
            ids, together = self._around(words, window or self.settings["cooccur.window"])
        others = ~np.isin(ids, self.vocabulary.ids(words)) & self._is_word[ids]
        ids, together = ids[others], together[others]
        tokens, counts = self.vocabulary.tokens.take(ids), self._counts[ids]
        return [Collocation(*row) for row in best_collocates(tokens, counts, together, occurs, k)]

    def top(
        self, order: int = 1, k: int = 10, containing: str | None = None, punctuation: bool = True
    ) -> list[Ngram]:
        """The commonest runs of `order` words of the vocabulary, as `(ngram, count)`.

        With `containing`, only those that hold that word or phrase. `punctuation=False` leaves out
        those with a mark in them.
        """
        inside = self.query_tokens(containing) if containing is not None else []
        if order < (least := max(len(inside), 1)):
            why = f", since {containing!r} is cut as {' '.join(inside)!r}" * (least > 1)
            raise NnlmError(f"The order is {order}. Make it at least {least}{why}.")
        if containing is not None and not (inside and all(w in self.vocabulary for w in inside)):
            return []
        wanted, tokens = self.vocabulary.ids(inside).tolist(), self.vocabulary.tokens
        allowed = np.arange(len(tokens)) >= FIRST_WORD if punctuation else self._is_word
        found, floor = [], 1
        for file in self._ngram_files(order):
            columns, counts, rows = file.words, file.counts, file.holding(wanted, floor)
            for column in columns:
                rows = rows[allowed[column[rows]]]
            if len(best := highest(counts[rows], k)) == k:
                floor = counts[rows[best[-1]]]
                rows = rows[counts[rows] >= floor]
            # Ties go by id, so that the answer does not depend on how rows are spread over files.
            rows = rows[np.lexsort([*(c[rows] for c in reversed(columns)), -counts[rows]])[:k]]
            found += [(-int(counts[row]), [int(c[row]) for c in columns]) for row in rows]
        return [
            Ngram(" ".join(tokens.take(ids).to_pylist()), -count)
            for count, ids in sorted(found)[:k]
        ]

    def terms(self, k: int | None = 20, containing: str | None = None) -> list[Term]:
        """The corpus's own words and phrases, which the segmenter splits, the best first.

        Each is `(term, count, score)`. From a score of 0 up, it is likely to be a term. With
        `containing`, only those that hold that text.
        """
        table = read_parquet(self.stages.need(Terms).folder / part_name(0))
        if containing:
            table = table.filter(pc.match_substring(table["term"], containing, ignore_case=True))
        best = table.take(highest(as_numpy(table["score"]), k))
        return list(map(Term, *best.to_pydict().values()))

    @cached_property
    def _counts(self) -> np.ndarray:
        return counts_by_id(self.stages, self.vocabulary)

    @cached_property
    def _is_word(self) -> np.ndarray:
        return is_word(self.vocabulary.tokens) & (np.arange(len(self.vocabulary)) >= FIRST_WORD)

    def _count_of(self, word: str) -> int:
        if word in self.vocabulary:
            return int(self._counts[self.vocabulary.id(word)])
        if not self._indexed_text and (counted := self.stages.find(WordCounts)):
            return int(occurrences_of(counted, pa.array([word]))[0])
        return self._count_in_text([word])

    def _count_in_text(self, words: list[str]) -> int:
        return sum(len(part.occurrences(words)[0]) for part in self._text(words))

    def _count_in_table(self, ids: list[int]) -> int:
        from nnlm.counts.ranges import Ranges

        ranges = Ranges(self.stages.need(NgramCounts).result.ranges, len(self.vocabulary))
        file = self._ngram_file(len(ids), ranges.task_holding(ids))
        return int(file.counts[file.holding(ids)].sum())

    def _ngram_files(self, order: int) -> Iterable[NgramRows]:
        if order == 1:
            return [NgramRows([np.arange(len(self.vocabulary))], self._counts)]
        return (self._ngram_file(order, task) for task in self._tasks(order))

    def _around(self, words: list[str], window: int) -> tuple[np.ndarray, np.ndarray]:
        found = [part.words_around(words, window) for part in self._text(words)]
        ids = self.vocabulary.ids(pa.concat_arrays([near for near, _ in found]))
        together = np.bincount(ids, np.concatenate([counts for _, counts in found]))
        return np.flatnonzero(together), together[together > 0]

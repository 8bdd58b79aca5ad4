"""Looking up counts by token. Each query reads the one file that can hold its answer."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnlm.arrays.ranking import highest
from nnlm.errors import NnlmError
from nnlm.queries.tables import Tables
from nnlm.store.results import Cooccurrences, NgramCounts
from nnlm.store.tables import as_numpy, part_name, read_parquet


class Neighbour(NamedTuple):
    token: str
    weight: float
    probability: float
    """The weight's share of its row."""


class CountQueries(Tables):
    def count(self, tokens: str | Sequence[str]) -> int:
        """How often these tokens stand in a row in the train split. A string is split at spaces."""
        from nnlm.counts.ngram_tables import ngram_file, word_columns
        from nnlm.counts.ranges import Ranges

        ids = [
            self.vocabulary.id(t) for t in (tokens.split() if isinstance(tokens, str) else tokens)
        ]
        if len(ids) == 1:
            return int(self.vocabulary.counts[ids[0]])
        counted = self.stages.need(NgramCounts)
        if not 1 <= len(ids) <= (highest := len(counted.result.rows)):
            raise NnlmError(
                f"This run counted 1 to {highest} tokens in a row (ngram.order), not {len(ids)}."
            )
        task = Ranges(counted.result.ranges, len(self.vocabulary)).task_holding(ids)
        table = read_parquet(
            ngram_file(counted.folder, len(ids), task), [*word_columns(len(ids)), "count"]
        )
        *words, counts = map(as_numpy, table.columns)
        matches = np.all([column == word for column, word in zip(words, ids, strict=True)], axis=0)
        return int(counts[matches].sum())

    def cooccurrences(self, word: str, k: int | None = 10) -> list[Neighbour]:
        """The words that stand near `word` most, or all of them if k is None."""
        matrix, row = self.stages.need(Cooccurrences), self.vocabulary.id(word)
        file = matrix.folder / part_name(bisect_right(matrix.result.row_starts, row) - 1)
        rows, columns, weights = map(as_numpy, read_parquet(file).columns)
        cells = slice(*np.searchsorted(rows, np.array([row, row + 1], rows.dtype)))
        columns, weights = columns[cells], weights[cells]
        best = highest(weights, k)
        tokens = self.vocabulary.tokens.take(columns[best]).to_pylist()
        return list(
            map(Neighbour, tokens, weights[best].tolist(), (weights[best] / weights.sum()).tolist())
        )

"""The rows of the smoothed model: what an ARPA file holds, with ids for words."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from nnlm.counts.ngram_tables import ngram_file, word_columns, write_ngram_table
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import NgramModel
from nnlm.store.tables import as_numpy, read_parquet


class ModelPart(NamedTuple):
    """One file of the model."""

    order: int
    task: int
    rows: int
    token_bytes: int
    """The length of all its words together, which tells where its ARPA text will stand."""
    backoffs: int = 0
    """How many of its rows have a back-off weight to write."""


def model_parts(model: Built[NgramModel]) -> list[ModelPart]:
    """Lowest order first."""
    return sorted(ModelPart(*part) for part in model.result.parts)


class ModelRows(NamedTuple):
    words: list[np.ndarray]
    log_probs: np.ndarray
    """float32, base 10, like `log_backoffs`."""
    log_backoffs: np.ndarray

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        words, *numbers = zip(*pieces, strict=True)
        return cls([*map(np.concatenate, zip(*words, strict=True))], *map(np.concatenate, numbers))

    def take(self, rows: np.ndarray | slice) -> Self:
        words = [column[rows] for column in self.words]
        return type(self)(words, self.log_probs[rows], self.log_backoffs[rows])

    def write(self, folder: Location, task: int, highest: int) -> None:
        order = len(self.words)
        backoffs = self.log_backoffs
        if order in (1, highest):  # The first file's schema stands for all.
            backoffs = (
                pa.array(backoffs) if order < highest else pa.nulls(len(backoffs), pa.float32())
            )
        values = {"log_prob": self.log_probs, "log_backoff": backoffs}
        write_ngram_table(self.words, values, highest, ngram_file(folder, order, task))

    @classmethod
    def read(cls, folder: Location, part: ModelPart, highest: int) -> Self:
        names = [*word_columns(part.order), "log_prob", *["log_backoff"] * (part.order < highest)]
        table = read_parquet(ngram_file(folder, part.order, part.task), names)
        columns = [as_numpy(column) for column in table.columns]
        backoffs = columns[-1] if part.order < highest else np.zeros(part.rows, np.float32)
        return cls(columns[: part.order], columns[part.order], backoffs)

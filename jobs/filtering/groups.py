"""Scored chunks in groups, each of which one task ranks and writes as a file of the table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from jobs.filtering.scoring import Scores
from jobs.stage import Work
from nnlm.arrays.spans import even_groups, offsets_of
from nnlm.corpus.rows import Chunk
from nnlm.filtering.judging import SOUND
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, part_name, read_arrow, write_arrow

MEMORY_PER_BYTE, MEMORY_PER_ROW = 4, 4000


@dataclass(frozen=True)
class Group:
    number: int
    first_row: int
    chunks: list[Chunk]
    scores: list[Scores]
    scratch: Location
    copy_reasons: tuple[str, ...] = ()
    """The kinds of copies that have been looked for."""

    @classmethod
    def all(cls, work: Work, chunks: list[Chunk], scores: list[Scores]) -> list[Self]:
        weights = [MEMORY_PER_BYTE * chunk.size + MEMORY_PER_ROW * chunk.rows for chunk in chunks]
        runs = even_groups(weights, work.cluster.partitions(sum(weights)))
        starts = offsets_of(np.array([chunk.rows for chunk in chunks])).tolist()
        shares = (slice(run.start, run.stop) for run in runs)
        return [
            cls(number, starts[share.start], chunks[share], scores[share], work.scratch)
            for number, share in enumerate(shares)
        ]

    def read(self, kind: str) -> np.ndarray:
        return np.concatenate([scores.read(kind) for scores in self.scores])

    def candidates(self) -> np.ndarray:
        """The places of the rows that are neither junk nor copies."""
        is_left = self.read("verdicts")["reason"] == SOUND
        for reason in self.copy_reasons:
            is_left[self.copies(reason)] = False
        return np.flatnonzero(is_left)

    def copies(self, reason: str) -> np.ndarray:
        return as_numpy(read_arrow(self._file(reason))[0])

    def mark_copies(self, reason: str, places: np.ndarray) -> None:
        write_arrow(pa.table({"place": places}), self._file(reason))

    def _file(self, reason: str) -> Location:
        return self.scratch / reason / part_name(self.number, "arrow")

"""Exact de-duplication: of equal documents or sentences, the first in reading order stays.

Spark's shuffle brings equal hashes together, and a second one takes the places of the duplicates
back to their parts.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.corpus import duplicates
from nnlm.corpus.manifest import PartInfo
from nnlm.store.location import Location
from nnlm.store.tables import part_name

if TYPE_CHECKING:
    from pyspark import Broadcast

TOKENS_PER_SENTENCE, SORT_COPIES = 10, 4


class Deduplicated(NamedTuple):
    parts: list[PartInfo]
    records: int
    """How many records went."""
    sentences: int
    """How many sentences went, if they were what was compared."""


def deduplicate(work: Work, parts: list[PartInfo]) -> Deduplicated:
    by_sentence = work.settings.input.dedup == "sentences"
    sentences = sum(part.tokens for part in parts) / TOKENS_PER_SENTENCE
    partitions = work.cluster.partitions(sentences * duplicates.ROW.itemsize * SORT_COPIES)
    steps = _Steps(work.folder, work.cluster.share(parts), by_sentence, partitions)
    results = work.cluster.exchange(
        steps.scatter,
        _tasks(parts, by_sentence),
        steps.find,
        partitions,
        step="finding duplicates",
        then=(len(parts), steps.remove),
    )
    left = [part for part, _ in results]
    removed = sum(count for _, count in results) if by_sentence else 0
    return Deduplicated(left, _records(parts) - _records(left), removed)


def _tasks(parts: list[PartInfo], by_sentence: bool) -> list[list[int]]:
    """The numbers of the training parts. One task hashes all the parts of one document."""
    tasks: list[list[int]] = []
    for number, part in enumerate(parts):
        if part.split != "train":
            continue
        if by_sentence or part.open_passage_hash is None:
            tasks.append([])
        tasks[-1].append(number)
    return tasks


def _records(parts: list[PartInfo]) -> int:
    return sum(segment.records for part in parts for segment in part.segments)


@dataclass(frozen=True)
class _Steps:
    folder: Location
    parts: "Broadcast[list[PartInfo]]"
    by_sentence: bool
    partitions: int

    def scatter(self, numbers: list[int]) -> Blocks:
        infos = self.parts.value
        parts = ((n, infos[n], infos[n].read(self.folder.parent)) for n in numbers)
        rows_of = duplicates.sentence_rows if self.by_sentence else duplicates.document_rows
        for rows in rows_of(parts):
            yield from _by_destination(rows, rows["high"] % np.uint64(self.partitions))

    def find(self, _: int, blocks: list[bytes]) -> Blocks:
        rows = np.frombuffer(b"".join(blocks), duplicates.ROW)
        repeated = duplicates.duplicate_rows(rows, by_sentence=self.by_sentence)
        return _by_destination(repeated["index"], repeated["part"])

    def remove(self, number: int, blocks: list[bytes]) -> tuple[PartInfo, int]:
        """What is left of a part, and how many duplicates it had."""
        info, indices = self.parts.value[number], np.frombuffer(b"".join(blocks), np.int32)
        if not len(indices):
            return info, 0
        part, segments = duplicates.without_duplicates(
            info.read(self.folder.parent), info.segments, indices, by_sentence=self.by_sentence
        )
        name = f"deduplicated/{part_name(number, 'arrow')}"
        part.write(self.folder / name)
        return PartInfo.of(part, f"{self.folder.name}/{name}", segments), len(indices)


def _by_destination(rows: np.ndarray, destinations: np.ndarray) -> Blocks:
    order = np.argsort(destinations, kind="stable")
    present, starts = np.unique(destinations[order], return_index=True)
    for destination, block in zip(present, np.split(rows[order], starts[1:]), strict=False):
        yield destination, block.tobytes()

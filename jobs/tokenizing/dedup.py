"""De-duplication: of documents or sentences that are alike, the first in reading order stays.

Spark's shuffle brings equal hashes together, and a second one takes the places of the duplicates
back to their parts.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jobs.spark.tasks import Blocks, by_destination
from jobs.stage import Work
from jobs.tokenizing.near_copies import Sketches, find_near_copies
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
        partial(find_duplicates, by_sentence),
        partitions,
        step="finding duplicates",
        then=(len(parts), steps.remove),
    )
    left = [part for part, _ in results]
    removed = sum(count for _, count in results) if by_sentence else 0
    return Deduplicated(left, _records(parts) - _records(left), removed)


def find_duplicates(by_sentence: bool, _: int, blocks: list[bytes]) -> Blocks:
    """From the rows that have met, the place of each duplicate for its part."""
    rows = np.frombuffer(b"".join(blocks), duplicates.ROW)
    repeated = duplicates.duplicate_rows(rows, by_sentence=by_sentence)
    return by_destination(repeated["index"], repeated["part"])


def without_near_copies(work: Work, parts: list[PartInfo]) -> Deduplicated:
    """Of parts that have been placed."""
    tasks, left = _tasks(parts, by_sentence=False), dict(enumerate(parts))
    steps = _NearSteps(work.folder, work.cluster.share(parts), tasks)
    documents = sum(segment.docs for part in parts for segment in part.segments)
    for changed in find_near_copies(work, steps.sketches, len(tasks), documents, steps.remove):
        left |= changed
    return Deduplicated(list(left.values()), _records(parts) - _records(list(left.values())), 0)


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
            yield from by_destination(rows, rows["high"] % np.uint64(self.partitions))

    def remove(self, number: int, blocks: list[bytes]) -> tuple[PartInfo, int]:
        """What is left of a part, and how many duplicates it had."""
        info, indices = self.parts.value[number], np.frombuffer(b"".join(blocks), np.int32)
        name = f"deduplicated/{part_name(number, 'arrow')}"
        return _without(self.folder, name, info, indices, self.by_sentence), len(indices)


@dataclass(frozen=True)
class _NearSteps:
    folder: Location
    parts: "Broadcast[list[PartInfo]]"
    tasks: list[list[int]]

    def sketches(self, task: int) -> Sketches:
        infos = [self.parts.value[number] for number in self.tasks[task]]
        parts = (info.read(self.folder.parent) for info in infos)
        return infos[0].doc_ids(), duplicates.document_sketches(parts, len(infos))

    def remove(self, task: int, is_copy: np.ndarray) -> dict[int, PartInfo]:
        left, indices = {}, np.flatnonzero(is_copy)
        for number in self.tasks[task]:
            name = f"deduplicated/near-{part_name(number, 'arrow')}"
            left[number] = _without(self.folder, name, self.parts.value[number], indices, False)
        return left


def _without(
    folder: Location, name: str, info: PartInfo, indices: np.ndarray, by_sentence: bool
) -> PartInfo:
    if not len(indices):
        return info
    part, segments = duplicates.without_duplicates(
        info.read(folder.parent), info.segments, indices, by_sentence=by_sentence
    )
    part.write(folder / name)
    return PartInfo.of(part, f"{folder.name}/{name}", segments)

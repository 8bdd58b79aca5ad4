"""Marking the rows that copy an earlier one. Junk takes no part, so it pushes out no sound row."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from jobs.filtering.groups import Group
from jobs.spark.tasks import Blocks, by_destination
from jobs.stage import Work
from jobs.tokenizing.dedup import SORT_COPIES, find_duplicates
from jobs.tokenizing.near_copies import Sketches, find_near_copies
from nnlm.corpus import duplicates
from nnlm.corpus.tally import DUPLICATE, NEAR_DUPLICATE

if TYPE_CHECKING:
    from pyspark import Broadcast


def mark_copies(work: Work, groups: list[Group], rows: int) -> list[Group]:
    """Equal rows go first, so that a million of them cost the search for near ones nothing."""
    partitions = work.cluster.partitions(rows * duplicates.ROW.itemsize * SORT_COPIES)
    steps = _Steps(work.cluster.share(groups), partitions)
    work.cluster.exchange(
        steps.scatter,
        groups,
        partial(find_duplicates, False),
        partitions,
        step="finding duplicates",
        then=(len(groups), steps.mark_equal),
    )
    groups = [replace(group, copy_reasons=(DUPLICATE,)) for group in groups]
    if work.settings.input.dedup != "near":
        return groups
    steps = _Steps(work.cluster.share(groups), partitions)
    find_near_copies(work, steps.sketches, len(groups), rows, steps.mark_near)
    return [replace(group, copy_reasons=(DUPLICATE, NEAR_DUPLICATE)) for group in groups]


@dataclass(frozen=True)
class _Steps:
    groups: "Broadcast[list[Group]]"
    partitions: int

    def scatter(self, group: Group) -> Blocks:
        places = group.candidates()
        hashes = group.read("hashes")[places]
        rows = duplicates.as_rows(hashes.T, group.first_row + places, group.number, places)
        return by_destination(rows, rows["high"] % np.uint64(self.partitions))

    def mark_equal(self, number: int, blocks: list[bytes]) -> None:
        self.groups.value[number].mark_copies(DUPLICATE, np.frombuffer(b"".join(blocks), np.int32))

    def sketches(self, number: int) -> Sketches:
        group = self.groups.value[number]
        places = group.candidates()
        return group.first_row + places, group.read("sketches")[places]

    def mark_near(self, number: int, is_copy: np.ndarray) -> None:
        group = self.groups.value[number]
        group.mark_copies(NEAR_DUPLICATE, group.candidates()[is_copy])

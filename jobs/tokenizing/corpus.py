"""The tokenized corpus as later stages read it: groups of parts, each sentence with its split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from jobs.stage import Work
from nnlm.arrays.spans import even_groups
from nnlm.corpus.holdout import holdout_share, sentence_splits
from nnlm.corpus.manifest import PartInfo, read_manifest
from nnlm.corpus.parts import Part
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Tokenized

MEMORY_PER_TOKEN = 128  # Not what these stages take, but the most that those reading a shard do.


@dataclass(frozen=True)
class PartGroup:
    """One task's share."""

    number: int
    root: Location
    parts: list[PartInfo]
    holdout: float

    @classmethod
    def all(cls, work: Work, tokenized: Built[Tokenized]) -> list[Self]:
        return cls.of(work, tokenized.folder.parent, read_manifest(tokenized))

    @classmethod
    def of(cls, work: Work, root: Location, parts: list[PartInfo]) -> list[Self]:
        tokens = sum(part.tokens for part in parts)
        share = holdout_share(work.settings.input, tokens)
        count = work.cluster.partitions(tokens * MEMORY_PER_TOKEN)
        groups = even_groups([part.tokens for part in parts], count)
        return [
            cls(number, root, parts[group.start : group.stop], share)
            for number, group in enumerate(groups)
        ]

    def as_all_train(self) -> Self:
        """For counts of the whole corpus."""
        return replace(self, holdout=0.0, parts=[replace(p, split="train") for p in self.parts])

    def read(self) -> Iterator[tuple[PartInfo, Part, np.ndarray]]:
        for info in self.parts:
            part = info.read(self.root)
            yield info, part, sentence_splits(part, info, self.holdout)

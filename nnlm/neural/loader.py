"""Streams batches from the shards, in an order that depends on the seed and the epoch alone.

An epoch deals the row groups into pools of bounded size. A pool is cut into sequences, a few dozen
targets each, which are shuffled. All ranks walk the same order and each takes its share of every
batch, so the number of ranks changes neither what a step learns from nor where a run resumes.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nnlm.ids.special import BOS
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.windows import CHUNK_LENGTH, RowGroup, read_row_group

ROW_GROUPS_PER_POOL = 128


class Batch(NamedTuple):
    ids: Tensor
    """[sequences, context + length]"""
    targets: Tensor
    """[sequences, length], true for the ids after the context that are to be predicted."""


@dataclass(frozen=True)
class Pool:
    """Chunks laid end to end, and last an empty one whose sequences fill up short batches."""

    ids: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    """Where the context of each sequence that has a target begins."""
    sizes: np.ndarray
    """The number of targets in each of those sequences."""


def read_pool(row_groups: Sequence[RowGroup], context: int, length: int) -> Pool:
    """The shards may hold more context than is wanted."""
    ids, targets = zip(*map(read_row_group, row_groups), strict=True)
    all_ids = np.concatenate([*ids, np.full_like(ids[0][:1], BOS)])
    all_targets = np.concatenate([*targets, np.zeros_like(targets[0][:1])])
    sizes = all_targets[:, -CHUNK_LENGTH:].reshape(len(all_ids), -1, length).sum(2, dtype=np.int32)
    chunk, sequence = sizes.nonzero()
    starts = (chunk + 1) * all_ids.shape[1] - CHUNK_LENGTH - context + sequence * length
    return Pool(all_ids.ravel(), all_targets.ravel(), starts, sizes[chunk, sequence])


@dataclass(frozen=True, kw_only=True)
class Loader:
    row_groups: Sequence[RowGroup]
    context: int
    length: int
    """Places to predict in one sequence: a power of two, up to `CHUNK_LENGTH`."""
    sequences: int
    """Pieces in one batch, over all ranks."""
    group: ProcessGroup

    @property
    def tokens(self) -> int:
        return sum(row_group.tokens for row_group in self.row_groups)

    def epoch(self, seed: Sequence[int], skip: int = 0) -> Iterator[tuple[Batch, int]]:
        """This rank's share of each batch, with the number of targets in the whole batch.

        The batches that hold the first `skip` targets are passed over.
        """
        order = np.random.default_rng(seed).permutation(len(self.row_groups))
        by_pool = np.array_split(order, -(-len(order) // ROW_GROUPS_PER_POOL))
        pools = [[self.row_groups[index] for index in indices] for indices in by_pool]
        first = 0
        while first < len(pools) and skip >= (size := sum(each.tokens for each in pools[first])):
            first, skip = first + 1, skip - size
        for number, pool in enumerate(self._read_ahead(pools[first:]), first):
            shuffled = np.random.default_rng([*seed, number]).permutation(len(pool.starts))
            for batch, tokens in self._batches(pool, shuffled):
                if skip <= 0:
                    yield batch, tokens
                skip -= tokens

    def sample(self, tokens: int) -> list[Batch]:
        """This rank's share of about `tokens` targets spread evenly over the text, or of all."""
        spread = self.row_groups[:: -(-len(self.row_groups) // ROW_GROUPS_PER_POOL)]
        pool = read_pool(spread, self.context, self.length)
        stride = -(-int(pool.sizes.sum()) // tokens)
        return [batch for batch, _ in self._batches(pool, np.arange(0, len(pool.starts), stride))]

    def _read_ahead(self, pools: list[list[RowGroup]]) -> Iterator[Pool]:
        with ThreadPoolExecutor(1) as reader:
            pending = []
            for row_groups in pools:
                pending.append(reader.submit(read_pool, row_groups, self.context, self.length))
                if len(pending) == 2:
                    yield pending.pop(0).result()
            yield from (future.result() for future in pending)

    def _batches(self, pool: Pool, chosen: np.ndarray) -> Iterator[tuple[Batch, int]]:
        """The pool moves to the device once, and the windows are cut there."""
        width = self.context + self.length
        ids, targets, shares = (
            torch.from_numpy(array).to(self.group.device)
            for array in (pool.ids, pool.targets, self._shares(pool, chosen))
        )
        ids, targets = ids.unfold(0, width, 1), targets[self.context :].unfold(0, self.length, 1)
        sizes = np.add.reduceat(pool.sizes[chosen], np.arange(0, len(chosen), self.sequences))
        for index, size in enumerate(sizes.tolist()):
            starts = shares[index]
            yield Batch(ids[starts].long(), targets[starts]), size

    def _shares(self, pool: Pool, chosen: np.ndarray) -> np.ndarray:
        """[batches, sequences of this rank]. Every rank gets as many, if need be empty ones."""
        empty = len(pool.ids) - self.context - self.length
        starts = np.pad(
            pool.starts[chosen], (0, -len(chosen) % self.sequences), constant_values=empty
        )
        filler = ((0, 0), (0, -self.sequences % self.group.size))
        batches = np.pad(starts.reshape(-1, self.sequences), filler, constant_values=empty)
        return batches[:, self.group.rank :: self.group.size].copy()

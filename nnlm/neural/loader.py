"""Streams batches from the shards, in an order that depends on the seed and the epoch alone.

An epoch deals the blocks into pools of bounded size. A pool is cut into pieces, a few dozen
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
from nnlm.neural.team import Team
from nnlm.neural.windows import RUN_LENGTH, Block, read_block

BLOCKS_PER_POOL = 128


class Batch(NamedTuple):
    ids: Tensor
    """[pieces, context + length]"""
    targets: Tensor
    """[pieces, length], true for the ids after the context that are to be predicted."""


@dataclass(frozen=True)
class Pool:
    """Runs laid end to end, and last an empty one whose pieces fill up short batches."""

    ids: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    """Where the context of each piece that has a target begins."""
    sizes: np.ndarray
    """The number of targets in each of those pieces."""


def read_pool(blocks: Sequence[Block], length: int) -> Pool:
    ids, targets = zip(*map(read_block, blocks), strict=True)
    all_ids = np.concatenate([*ids, np.full_like(ids[0][:1], BOS)])
    all_targets = np.concatenate([*targets, np.zeros_like(targets[0][:1])])
    sizes = all_targets[:, -RUN_LENGTH:].reshape(len(all_ids), -1, length).sum(2, dtype=np.int32)
    run, piece = sizes.nonzero()
    starts = run * all_ids.shape[1] + piece * length
    return Pool(all_ids.ravel(), all_targets.ravel(), starts, sizes[run, piece])


@dataclass(frozen=True, kw_only=True)
class Loader:
    blocks: Sequence[Block]
    context: int
    length: int
    """Places to predict in one piece: a power of two, up to `RUN_LENGTH`."""
    pieces: int
    """Pieces in one batch, over all ranks."""
    team: Team

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    def epoch(self, seed: Sequence[int], skip: int = 0) -> Iterator[tuple[Batch, int]]:
        """This rank's share of each batch, with the number of targets in the whole batch.

        The batches that hold the first `skip` targets are passed over.
        """
        order = np.random.default_rng(seed).permutation(len(self.blocks))
        deals = np.array_split(order, -(-len(order) // BLOCKS_PER_POOL))
        hands = [[self.blocks[index] for index in deal] for deal in deals]
        first = 0
        while first < len(hands) and skip >= (size := sum(b.tokens for b in hands[first])):
            first, skip = first + 1, skip - size
        for number, pool in enumerate(self._read_ahead(hands[first:]), first):
            shuffled = np.random.default_rng([*seed, number]).permutation(len(pool.starts))
            for batch, tokens in self._batches(pool, shuffled):
                if skip <= 0:
                    yield batch, tokens
                skip -= tokens

    def sample(self, tokens: int) -> list[Batch]:
        """This rank's share of about `tokens` targets spread evenly over the text, or of all."""
        pool = read_pool(self.blocks[:: -(-len(self.blocks) // BLOCKS_PER_POOL)], self.length)
        stride = -(-int(pool.sizes.sum()) // tokens)
        return [batch for batch, _ in self._batches(pool, np.arange(0, len(pool.starts), stride))]

    def _read_ahead(self, hands: list[list[Block]]) -> Iterator[Pool]:
        with ThreadPoolExecutor(1) as reader:
            pending = []
            for hand in hands:
                pending.append(reader.submit(read_pool, hand, self.length))
                if len(pending) == 2:
                    yield pending.pop(0).result()
            yield from (future.result() for future in pending)

    def _batches(self, pool: Pool, chosen: np.ndarray) -> Iterator[tuple[Batch, int]]:
        """The pool moves to the device once, and the windows are cut there."""
        width = self.context + self.length
        ids, targets, shares = (
            torch.from_numpy(array).to(self.team.device)
            for array in (pool.ids, pool.targets, self._shares(pool, chosen))
        )
        ids, targets = ids.unfold(0, width, 1), targets[self.context :].unfold(0, self.length, 1)
        sizes = np.add.reduceat(pool.sizes[chosen], np.arange(0, len(chosen), self.pieces))
        for index, size in enumerate(sizes.tolist()):
            starts = shares[index]
            yield Batch(ids[starts].long(), targets[starts]), size

    def _shares(self, pool: Pool, chosen: np.ndarray) -> np.ndarray:
        """[batches, pieces of this rank]. Every rank gets as many, if need be empty ones."""
        empty = len(pool.ids) - self.context - self.length
        starts = np.pad(pool.starts[chosen], (0, -len(chosen) % self.pieces), constant_values=empty)
        filler = ((0, 0), (0, -self.pieces % self.team.size))
        batches = np.pad(starts.reshape(-1, self.pieces), filler, constant_values=empty)
        return batches[:, self.team.rank :: self.team.size].copy()

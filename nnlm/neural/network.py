"""What the networks share. Each reads the window before a target and forms a query, whose dot
product with a word's output row, plus that word's bias, is the word's logit.

Shapes: S sequences, C context, L targets in a sequence, B = S * L.
"""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import torch
from torch import Tensor, nn

from nnlm.ids.special import BOS, UNK
from nnlm.neural.bands import Bands
from nnlm.neural.shape import Shape
from nnlm.neural.softmax import SMALLEST_ESTIMATE, Candidates, sampled_log_probs
from nnlm.neural.table import Table


class Reading(NamedTuple):
    queries: Tensor
    """[B, width]"""
    target_rows: Tensor
    """[B, width], the output rows of the targets."""
    softmax_share: Tensor
    """[B], what the caches leave to the softmax."""
    cached: Tensor
    """[B], the probability that the caches give the target, times their shares."""
    cached_instead: Callable[[Tensor], Tensor] | None = None
    """The same for other ids, which differ only in the last place. None without caches."""

    def blend(self, log_probs: Tensor) -> Tensor:
        """The softmax's estimates together with the caches."""
        if self.cached_instead is None:
            return log_probs
        probs = torch.addcmul(self.cached, self.softmax_share, log_probs.exp())
        return (probs + SMALLEST_ESTIMATE).log()


class Network(nn.Module):
    words: Table

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.bias = Table(torch.zeros(shape.vocab_size, 1))
        self.bands = Bands(shape) if shape.bands else None

    @property
    def output_table(self) -> Table:
        return self.words

    def tables(self) -> dict[str, Table]:
        return {name: module for name, module in self.named_modules() if isinstance(module, Table)}

    def read(self, ids: Tensor, unknown: Tensor | None = None) -> Reading:
        """`ids` is [S, C + L]. Those past the vocabulary number the `unknown` words' ends."""
        raise NotImplementedError

    def adapt(self, tokens: pa.Array, counts: Tensor) -> None:
        """Start from what the vocabulary tells."""
        logs = (counts + 1).log()
        self.bias.weight[:, 0] = logs - logs.mean()
        if self.bands:
            self.bands.adapt(counts, self.bias.weight[:, 0])

    def forward(self, ids: Tensor, candidates: list[Candidates]) -> Tensor:
        """[S, L], estimates of the log probabilities, for training."""
        reading, targets = self.read(ids), ids[:, self.shape.context :].flatten()
        scores = (reading.queries * reading.target_rows).sum(1) + self.bias(targets)[:, 0]
        drawn = [(c, self.output_table(c.ids), self.bias(c.ids)[:, 0]) for c in candidates]
        if self.bands:
            log_probs = self.bands(reading.queries, targets, scores, *drawn)
        else:
            log_probs = sampled_log_probs(reading.queries, targets, scores, *drawn[0])
        return reading.blend(log_probs).view(len(ids), -1)

    def known(self, ids: Tensor) -> Tensor:
        return ids.where(ids < self.shape.vocab_size, UNK)


def passage_depths(ids: Tensor) -> Tensor:
    """For each place, how many places before it come after the last `<s>`."""
    places = torch.arange(ids.shape[1], device=ids.device)
    openings = torch.where(ids == BOS, places + 1, 0).cummax(1).values
    return places - openings

"""The output layer: a sampled softmax to train with, and the exact one for all that is reported.

Shapes: B targets, K candidates, W the width of a query.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nnlm.ids.special import BOS

SAMPLING_POWER = 0.9
# One unlucky target among billions is no divergence.
SMALLEST_ESTIMATE = 1e-20
TILE_SIZE = {"cpu": 512, "cuda": 8192}


class Candidates(NamedTuple):
    ids: Tensor
    """[K]: `<s>`, which is never predicted and lends its column to the target, then rising ids."""
    log_chances: Tensor
    """For every word, the log of the probability of its being among them."""


class Sampler:
    """Systematic sampling: no word comes twice, and frequent words come every time."""

    def __init__(
        self, counts: np.ndarray, among: np.ndarray, size: int, device: torch.device
    ) -> None:
        """`among` is true for the words to draw from."""
        weights = (counts + 1.0) ** SAMPLING_POWER * among
        weights[BOS] = 0
        draws = min(size - 1, int(np.count_nonzero(weights)))
        chances = torch.tensor(_inclusion_chances(weights, draws))
        self._ends = chances.cumsum(0).to(device)
        self._log_chances = chances.log().where(chances > 0, 0).float().to(device)
        self._marks = torch.arange(draws, dtype=torch.float64, device=device)

    def draw(self, phase: Tensor) -> Candidates:
        """`phase` is uniform between 0 and 1, clear of both ends."""
        drawn = torch.searchsorted(self._ends, self._marks + phase)
        return Candidates(F.pad(drawn, (1, 0), value=BOS), self._log_chances)


def _inclusion_chances(weights: np.ndarray, draws: int) -> np.ndarray:
    """In proportion to the weights, but at most 1, and adding up to `draws`."""
    falling = np.sort(weights)[::-1]
    # With the first n words certain, this factor spreads the other draws over the rest.
    factors = (draws - np.arange(draws)) / np.cumsum(falling[::-1])[::-1][:draws]
    certain = np.argmax(factors * falling[:draws] <= 1 + 1e-12)
    return np.minimum(1, weights * factors[certain])


def sampled_log_probs(
    queries: Tensor,
    targets: Tensor,
    scores: Tensor,
    candidates: Candidates,
    negatives: Tensor,
    bias: Tensor,
    barred: Tensor | None = None,
) -> Tensor:
    """Estimates of the targets' log probabilities, with the gradient of the sampled softmax.

    `scores` [B] are the targets' logits; `negatives` [K, W] and `bias` [K] the candidates' rows.
    `barred` [B, K] is minus infinity where a candidate does not compete with a target.
    The gradient is that of picking the target among the candidates, every logit less the log of
    its chance (Jean et al. 2015). Leaving the target's own chance out would inflate rare words,
    and cost 9% in perplexity. Only the estimate, which is weighed against the caches, omits it.
    """
    ids, log_chances = candidates
    column = torch.searchsorted(ids[1:], targets).add_(1).clamp_(max=len(ids) - 1)
    own_column = column * (ids[column] == targets)
    offsets = (bias - log_chances[ids]).to(queries.dtype)
    return _SampledSoftmax.apply(
        queries, scores, negatives, offsets, own_column, log_chances[targets], barred
    )


class _SampledSoftmax(torch.autograd.Function):
    """Written out, so that the [B, K] matrix is passed over twice instead of six times."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        queries, scores, negatives, offsets, own_column, log_chances, barred = inputs
        logits = torch.addmm(offsets if barred is None else barred + offsets, queries, negatives.T)
        logits.scatter_(1, own_column[:, None], -torch.inf)
        logits[:, 0] = scores - log_chances
        shares = logits.softmax(1, dtype=logits.dtype)
        target = shares[:, 0] * log_chances.exp()
        shares[:, 0].zero_()
        others = shares.sum(1, dtype=shares.dtype).float()
        ctx.save_for_backward(queries, negatives, shares, others)
        return (target / (target + others)).clamp_(min=SMALLEST_ESTIMATE).log_()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, negatives, shares, others = ctx.saved_tensors
        pull = -gradient[:, None].to(shares.dtype)
        for_queries, for_negatives = (shares @ negatives).mul_(pull), shares.T @ (queries * pull)
        return for_queries, gradient * others, for_negatives, (pull.T @ shares)[0], *[None] * 3


def log_normalisers(queries: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """[B], the log of the sum of exp(logit) over these rows, in cache-sized tiles."""
    size = TILE_SIZE[queries.device.type]
    words = size * max(size // max(len(queries), 1), 1)  # Few queries leave room for more words.
    tiles = list(zip(weight.split(words), bias.split(words), strict=True))
    return torch.cat([_log_normalisers(some, tiles) for some in queries.split(size)])


def _log_normalisers(queries: Tensor, tiles: list[tuple[Tensor, Tensor]]) -> Tensor:
    if queries.is_cpu and _prefers_onednn():
        queries = queries.to_mkldnn()
    sums = []
    for weight, bias in tiles:
        logits = F.linear(queries, weight, bias).to_dense()
        # This is logsumexp, from a fused kernel that takes half the time. `<s>` is never last.
        sums.append(logits[:, -1] - logits.log_softmax(1)[:, -1])
    return torch.stack(sums).logsumexp(0)


def _prefers_onednn() -> bool:
    """It multiplies twice as fast as MKL on AMD's processors. On Intel's its copies cost more."""
    is_intel = "Intel" in torch.cpu.get_capabilities()["cpu_name"]
    return torch.backends.mkldnn.is_available() and not is_intel

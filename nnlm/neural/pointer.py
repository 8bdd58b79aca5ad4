"""A cache of the nearest words that is a pointer: it favours those that fit the query.

A word's probability is multiplied by exp(query · its row), and divided by the mean of that over
the cache. Shapes: S sequences, C context, L targets in a sequence, W the width of a row.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from nnlm.ids.special import BOS
from nnlm.neural.caches import nearness_of

POINTER_REACH = 128
# Costs in nats, which rule a place out. Masks would take a CPU three times as long.
_ANOTHER_PASSAGE, _OUTSIDE = 1024.0, 1e6
_MOST_PASSAGES = 255  # bfloat16 counts no further.


def log_fit(queries: Tensor, rows: Tensor, ids: Tensor, salience: Tensor) -> Tensor:
    """[S * L], the log of the sum of exp(query · row) over the window, by the cache's weights.

    `queries` is [S, L, W] and `rows` [S, C + L, W]. Only the queries learn from it.
    """
    length, dtype = queries.shape[1], queries.dtype
    later = (ids == BOS).flip(1).cumsum(1).flip(1).clamp(max=_MOST_PASSAGES).to(dtype)
    later *= _ANOTHER_PASSAGE
    priors = later[:, -length:, None] - later[:, None]
    priors += _log_nearness(ids.shape[1] - length, length, dtype, ids.device)
    priors += salience.log().to(dtype)[:, None]
    return _LogSumExp.apply(queries, rows.to(dtype), priors).flatten()


@cache
def _log_nearness(context: int, length: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    places = torch.arange(context + length, device=device)
    distances = places[context:, None] - places
    inside = (distances > 0) & (distances <= context - 2)
    return nearness_of(distances).log().where(inside, -_OUTSIDE).to(dtype)


class _LogSumExp(torch.autograd.Function):
    """From the fused softmax, whose result is also all that the gradient needs."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, rows: Tensor, priors: Tensor) -> Tensor:
        logits = priors.baddbmm_(queries, rows.mT)
        shares = logits.softmax(2, dtype=logits.dtype)
        ctx.save_for_backward(shares, rows)
        return logits.amax(2).float() - shares.amax(2).float().log()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        shares, rows = ctx.saved_tensors
        return (shares @ rows).mul_(gradient[:, :, None].to(rows.dtype)), None, None

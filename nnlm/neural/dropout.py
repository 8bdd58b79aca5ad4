"""Dropout that is cheap on a CPU, where drawing a mask takes longer than the layer it is for."""

from functools import lru_cache

import torch
from torch import Tensor, nn

OFFSETS = 1 << 20


class Dropout(nn.Dropout):
    """On a CPU, each mask is a slice of one long random mask, from a random offset."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        if values.is_cuda:
            return super().forward(values)
        start = int(torch.randint(OFFSETS, ()))
        masks = _long_mask(values.numel() + OFFSETS, self.p, values.dtype)
        return values * masks[start : start + values.numel()].view_as(values)


@lru_cache(maxsize=8)
def _long_mask(size: int, share: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(size))
    return ((draws >= share) / (1 - share)).to(dtype)

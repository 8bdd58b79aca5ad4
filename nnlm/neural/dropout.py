"""Dropout that costs a CPU little."""

from functools import lru_cache

import torch
from torch import Tensor, nn

MASK_OFFSETS = 1 << 20


class Dropout(nn.Dropout):
    """A CPU draws a mask more slowly than it runs a layer, so there each is cut from a long one."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        if not values.is_cpu:
            return super().forward(values)
        start = int(torch.randint(MASK_OFFSETS, ()))
        masks = _long_mask(values.numel() + MASK_OFFSETS, self.p, values.dtype)
        return values * masks[start : start + values.numel()].view_as(values)


@lru_cache(maxsize=32)
def _long_mask(size: int, share: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(size))
    return ((draws >= share) / (1 - share)).to(dtype)

"""A matrix with a row per word, of which a training step reads and changes only a few.

The rule for a change is Adagrad that slowly forgets, with one accumulator per row: a rare word
takes long strides and a frequent one short ones, at no cost in memory.
"""

import numpy as np
import torch
from torch import Tensor, nn

from nnlm.arrays.compiled import inline, summing_kernel

MEMORY = 0.99
# Keeps the faint gradient of a mere negative sample from being blown up to a full stride.
FLOOR = 1e-3


class Table(nn.Module):
    """Its weight is a buffer, so neither autograd nor DDP ever makes a gradient of its size."""

    weight: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self._lent: list[tuple[Tensor, Tensor]] = []

    def forward(self, ids: Tensor) -> Tensor:
        rows = self.weight.index_select(0, ids.flatten())
        if torch.is_autocast_enabled(ids.device.type):
            rows = rows.to(torch.get_autocast_dtype(ids.device.type))
        if self.training:
            self._lent.append((ids.flatten(), rows.requires_grad_()))
        return rows.unflatten(0, ids.shape)

    def take_gradients(self) -> tuple[Tensor, Tensor]:
        """The ids read since the last call, repeats included, and the gradient of each."""
        lent, self._lent = self._lent, []
        gradients = [rows.grad for _, rows in lent if rows.grad is not None]
        return torch.cat([ids for ids, _ in lent]), torch.cat(gradients)


class RowOptimizer:
    def __init__(self, weight: Tensor, *, adaptive: bool) -> None:
        self.weight = weight
        self.adaptive = adaptive
        self.second_moment = weight.new_zeros(len(weight))
        """Per row, the fading sum of its mean squared gradients."""
        self._sums = torch.zeros_like(weight) if weight.is_cuda else None

    def step(self, ids: Tensor, gradients: Tensor, rate: Tensor, scale: float) -> None:
        """Descend along `scale` times the sum of each id's gradients."""
        if self._sums is not None:
            self.step_in_fixed_shapes(ids, gradients.float(), rate, scale, self._sums)
            return
        if gradients.dtype == torch.bfloat16:
            gradients = gradients.view(torch.uint16)
        arrays = (t.numpy() for t in (self.weight, self.second_moment, ids, gradients))
        step_rows(*arrays, (rate.item(), scale, MEMORY, FLOOR, self.adaptive))

    def step_in_fixed_shapes(
        self, ids: Tensor, gradients: Tensor, rate: Tensor, scale: float, sums: Tensor
    ) -> None:
        """The same for a GPU, which must not stop to count distinct ids. `sums` stays all zero.

        Each repeat of an id computes and writes the same new row.
        """
        summed = sums.index_add_(0, ids, gradients, alpha=scale)[ids]
        sums.index_fill_(0, ids, 0)
        stride = rate.expand(len(ids))
        if self.adaptive:
            power, second_moment = summed.square().mean(1), self.second_moment[ids]
            second_moment = torch.where(power > 0, MEMORY * second_moment + power, second_moment)
            self.second_moment[ids] = second_moment
            stride = rate * (second_moment + FLOOR).rsqrt()
        self.weight[ids] = self.weight[ids].addcmul_(summed, stride[:, None], value=-1)


@inline
def _widened(value: np.float32 | np.uint16) -> np.float32:
    """numpy has no bfloat16, so such a number comes as its bits: the upper half of a float32's."""
    if isinstance(value, np.uint16):
        return np.uint32(np.uint32(value) << 16).view(np.float32)
    return value


@summing_kernel
def step_rows(
    weight: np.ndarray,
    second_moment: np.ndarray,
    ids: np.ndarray,
    gradients: np.ndarray,
    rule: tuple[float, float, float, float, bool],
) -> None:
    """`rule` is the rate, the gradients' scale, the memory, the floor, and whether to adapt."""
    rate, scale, memory, floor, adaptive = rule
    width = weight.shape[1]
    first = np.full(len(weight), -1, np.int32)
    following = np.empty(len(ids), np.int32)
    for place in range(len(ids) - 1, -1, -1):
        following[place] = first[ids[place]]
        first[ids[place]] = place
    summed = np.zeros(width, np.float32)
    for start in range(len(ids)):
        word, place = ids[start], start
        if first[word] != start:
            continue
        while place >= 0:
            for column in range(width):
                summed[column] += _widened(gradients[place, column])
            place = following[place]
        squares = np.float32(0)
        for column in range(width):
            squares += summed[column] * summed[column]
        stride = np.float32(rate * scale)
        if adaptive and squares > 0:
            second_moment[word] = memory * second_moment[word] + squares * scale * scale / width
            stride = np.float32(stride / np.sqrt(second_moment[word] + floor))
        for column in range(width):
            weight[word, column] -= stride * summed[column]
            summed[column] = 0

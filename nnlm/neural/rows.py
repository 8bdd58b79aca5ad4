"""Updates the rows of a table that a step used, and no others.

The rule is Adagrad that slowly forgets, with one accumulator per row: a rare word takes long
strides and a frequent one short ones, at no cost in memory.
"""

import numpy as np
import torch
from torch import Tensor

from nnlm.compiled import kernel

MEMORY = 0.995
# Keeps the faint gradient of a word that was only a rival from being blown up to a full stride.
FLOOR = 1e-3


class RowOptimizer:
    def __init__(self, weight: Tensor, *, adaptive: bool) -> None:
        self.weight = weight
        self.adaptive = adaptive
        self.energy = weight.new_zeros(len(weight))
        """Per row, the fading sum of its mean squared gradients."""
        self._sums = torch.zeros_like(weight) if weight.is_cuda else None

    def step(self, ids: Tensor, gradients: Tensor, rate: Tensor, scale: float) -> None:
        """Descend along `scale` times the sum of each id's gradients."""
        if self._sums is not None:
            self.step_in_fixed_shapes(ids, gradients, rate, scale, self._sums)
            return
        arrays = (t.numpy() for t in (self.weight, self.energy, ids, gradients.float()))
        _step_rows(*arrays, np.float32(rate.item()), np.float32(scale), self.adaptive)

    def step_in_fixed_shapes(
        self, ids: Tensor, gradients: Tensor, rate: Tensor, scale: float, sums: Tensor
    ) -> None:
        """The same for a GPU, which must not stop to count distinct ids. `sums` stays all zero.

        Each repeat of an id computes and writes the same new row.
        """
        summed = sums.index_add_(0, ids, gradients.float(), alpha=scale)[ids]
        sums.index_fill_(0, ids, 0)
        stride = rate.expand(len(ids))
        if self.adaptive:
            power, energy = summed.square().mean(1), self.energy[ids]
            energy = torch.where(power > 0, MEMORY * energy + power, energy)
            self.energy[ids] = energy
            stride = rate * (energy + FLOOR).rsqrt()
        self.weight[ids] = self.weight[ids].addcmul_(summed, stride[:, None], value=-1)


@kernel
def _step_rows(
    weight: np.ndarray,
    energy: np.ndarray,
    ids: np.ndarray,
    gradients: np.ndarray,
    rate: np.float32,
    scale: np.float32,
    adaptive: bool,
) -> None:
    width = weight.shape[1]
    first = np.full(len(weight), -1, np.int32)
    following = np.empty(len(ids), np.int32)
    for place in range(len(ids) - 1, -1, -1):
        following[place], first[ids[place]] = first[ids[place]], place
    summed = np.empty(width, np.float32)
    for start, word in enumerate(ids):
        if first[word] != start:
            continue
        summed[:] = 0
        place = start
        while place >= 0:
            for column in range(width):
                summed[column] += scale * gradients[place, column]
            place = following[place]
        stride = rate
        if adaptive:
            power = np.dot(summed, summed) / width
            if power > 0:
                energy[word] = MEMORY * energy[word] + power
            stride = np.float32(rate / np.sqrt(energy[word] + FLOOR))
        for column in range(width):
            weight[word, column] -= stride * summed[column]

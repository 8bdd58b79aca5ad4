"""Updates the rows of a table that a step used, and no others.

The rule is Adagrad that slowly forgets, with one accumulator per row: a rare word takes long
strides and a frequent one short ones, at no cost in memory.
"""

import torch
from torch import Tensor

from nnlm.neural.kernels import step_rows

MEMORY = 0.99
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
            self.step_in_fixed_shapes(ids, gradients.float(), rate, scale, self._sums)
            return
        if gradients.dtype == torch.bfloat16:
            gradients = gradients.view(torch.uint16)
        arrays = (t.numpy() for t in (self.weight, self.energy, ids, gradients))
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
            power, energy = summed.square().mean(1), self.energy[ids]
            energy = torch.where(power > 0, MEMORY * energy + power, energy)
            self.energy[ids] = energy
            stride = rate * (energy + FLOOR).rsqrt()
        self.weight[ids] = self.weight[ids].addcmul_(summed, stride[:, None], value=-1)

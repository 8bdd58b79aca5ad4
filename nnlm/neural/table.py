"""A matrix with a row per word, of which a training step reads and changes only a few."""

import torch
from torch import Tensor, nn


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

"""Cache models (Kuhn and De Mori 1990): the guess that the window repeats itself.

Each is a distribution over the words in the window, nearer ones counting more: over all of them,
over those that followed the last word before, and over those that followed the last two.
They have no weights. Shapes: P pieces, L targets in each, D distances.
"""

from typing import NamedTuple

import torch
from torch import Tensor

ORDERS = 3


class Repeats(NamedTuple):
    probs: Tensor
    """[P, L, ORDERS], the target's probability under each cache."""
    support: Tensor
    """[P, L, ORDERS], the weight of all words in each cache. It does not depend on the target."""


def find_repeats(ids: Tensor, depths: Tensor, context: int) -> Repeats:
    """`depths` tells for each place of `ids` how many words of its passage come before it."""
    reach = context - (ORDERS - 1)
    distances = torch.arange(reach, 0, -1, device=ids.device)
    nearness = (distances + 8.0).rsqrt()
    known = distances <= depths[:, reach:, None]
    same = (ids.unfold(1, reach, 1)[:, :-1] == ids[:, reach:, None]) & known
    members = [known[:, 2:], same[:, 1:-1], same[:, 1:-1] & same[:, :-2]]
    support = torch.stack([(member * nearness).sum(2) for member in members], 2)
    hits = torch.stack([((member & same[:, 2:]) * nearness).sum(2) for member in members], 2)
    return Repeats(hits / support.clamp(min=1e-9), support)

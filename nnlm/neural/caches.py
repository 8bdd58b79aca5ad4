"""Cache models (Kuhn and De Mori 1990): the guess that the window repeats itself.

Each is a distribution over the words in the window, nearer ones counting more: over all of them,
over those that followed the last word before, and over those that followed the last two.
They have no weights. Shapes: P pieces, C context, L targets in a piece.
"""

import torch
from torch import Tensor

from nnlm.neural.kernels import weigh_repeats

CACHES = 3


def find_repeats(
    ids: Tensor, depths: Tensor, salience: Tensor, context: int
) -> tuple[Tensor, Tensor]:
    """Each cache's support, which the target does not affect, and its probability of the target.

    Both are [P * L, CACHES]. The arguments are [P, C + L]: `depths` counts the earlier words of
    each place's passage, and `salience` weighs the places in the first cache.
    """
    nearness = (torch.arange(context - 2, 0, -1, device=ids.device) + 8.0).rsqrt()
    if ids.is_cuda:
        sums = weigh_repeats_as_tensors(ids, depths, salience, nearness)
    else:
        sums = torch.empty(len(ids), ids.shape[1] - context, 2 * CACHES)
        weigh_repeats(*(t.numpy() for t in (ids.int(), depths.int(), salience, nearness, sums)))
    support, hits = sums.flatten(0, 1).split(CACHES, 1)
    return support, hits / support.clamp(min=1e-9)


def weigh_repeats_as_tensors(
    ids: Tensor, depths: Tensor, salience: Tensor, nearness: Tensor
) -> Tensor:
    """[P, L, 2 * CACHES]: each cache's whole weight, then the target's part of it."""
    reach = len(nearness)
    known = torch.arange(reach, 0, -1, device=ids.device) <= depths[:, reach:, None]
    # By place and distance; the two places before the first target tell what led up to it.
    same = (ids.unfold(1, reach, 1)[:, :-1] == ids[:, reach:, None]) & known
    followed = same[:, 1:-1] * nearness
    everywhere = known[:, 2:] * nearness * salience.unfold(1, reach, 1)[:, 2:-1]
    members = torch.stack([everywhere, followed, followed * same[:, :-2]], 2)
    return torch.cat([members.sum(3), (members * same[:, 2:, None]).sum(3)], 2)

"""Cache models (Kuhn and De Mori 1990): the guess that the window repeats itself.

Each is a distribution over the words in the window, nearer ones counting more: over all of them,
over those that followed the last word before, and over those that followed the last two.
They have no weights. Shapes: S sequences, C context, L targets in a sequence.
"""

import numpy as np
import torch
from torch import Tensor

from nnlm.arrays.compiled import summing_kernel

CACHES = 3


def find_repeats(
    ids: Tensor, depths: Tensor, salience: Tensor, context: int
) -> tuple[Tensor, Tensor]:
    """Each cache's support, which the target does not affect, and its probability of the target.

    Both are [S * L, CACHES]. The arguments are [S, C + L]: `depths` counts the earlier words of
    each place's passage, and `salience` weighs the places in the first cache.
    """
    nearness = nearness_of(torch.arange(context - 2, 0, -1, device=ids.device))
    if not ids.is_cpu:
        sums = weigh_repeats_as_tensors(ids, depths, salience, nearness)
    else:
        sums = torch.empty(len(ids), ids.shape[1] - context, 2 * CACHES)
        weigh_repeats(*(t.numpy() for t in (ids.int(), depths.int(), salience, nearness, sums)))
    support, hits = sums.flatten(0, 1).split(CACHES, 1)
    return support, hits / support.clamp(min=1e-9)


def nearness_of(distances: Tensor) -> Tensor:
    return (distances + 8.0).rsqrt()


def weigh_repeats_as_tensors(
    ids: Tensor, depths: Tensor, salience: Tensor, nearness: Tensor
) -> Tensor:
    """[S, L, 2 * CACHES]: each cache's whole weight, then the target's part of it."""
    reach = len(nearness)
    known = torch.arange(reach, 0, -1, device=ids.device) <= depths[:, reach:, None]
    # By place and distance; the two places before the first target tell what led up to it.
    same = (ids.unfold(1, reach, 1)[:, :-1] == ids[:, reach:, None]) & known
    followed = same[:, 1:-1] * nearness
    everywhere = known[:, 2:] * nearness * salience.unfold(1, reach, 1)[:, 2:-1]
    members = torch.stack([everywhere, followed, followed * same[:, :-2]], 2)
    return torch.cat([members.sum(3), (members * same[:, 2:, None]).sum(3)], 2)


@summing_kernel
def weigh_repeats(
    ids: np.ndarray,
    depths: np.ndarray,
    salience: np.ndarray,
    nearness: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fills `sums` with the same, ten times faster than tensors do on a CPU."""
    reach, zero = len(nearness), np.float32(0)
    for sequence in range(len(ids)):
        for target in range(sums.shape[1]):
            here = reach + 2 + target
            word, last, before = (
                ids[sequence, here],
                ids[sequence, here - 1],
                ids[sequence, here - 2],
            )
            depth = depths[sequence, here]
            all1 = all2 = all3 = hit1 = hit2 = hit3 = zero
            # Unsigned indices spare the check for negative ones, which would stop vectorising.
            for slot in range(max(0, reach - depth), reach):
                place, near = np.uint64(target + slot), nearness[np.uint64(slot)]
                one, two = np.uint64(1), np.uint64(2)
                inside = depth - reach + slot
                in1 = near * salience[sequence, place + two]
                in2 = near if (ids[sequence, place + one] == last) & (inside >= 1) else zero
                in3 = in2 if (ids[sequence, place] == before) & (inside >= 2) else zero
                hit = np.float32(ids[sequence, place + two] == word)
                all1, all2, all3 = all1 + in1, all2 + in2, all3 + in3
                hit1, hit2, hit3 = hit1 + hit * in1, hit2 + hit * in2, hit3 + hit * in3
            for column, value in enumerate((all1, all2, all3, hit1, hit2, hit3)):
                sums[sequence, target, column] = value

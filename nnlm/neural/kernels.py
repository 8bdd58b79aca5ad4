"""CPU twins of the two parts of a step that tensor operations do ten times slower.

The tensor forms, which a GPU runs, are in `rows` and `caches`. Tests hold each pair together.
"""

import numpy as np

from nnlm.arrays.compiled import inline, summing_kernel


@inline
def _widened(value: np.float32 | np.uint16) -> np.float32:
    """numpy has no bfloat16, so such a number comes as its bits: the upper half of a float32's."""
    if isinstance(value, np.uint16):
        return np.uint32(np.uint32(value) << 16).view(np.float32)
    return value


@summing_kernel
def step_rows(
    weight: np.ndarray,
    energy: np.ndarray,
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
            energy[word] = memory * energy[word] + squares * scale * scale / width
            stride = np.float32(stride / np.sqrt(energy[word] + floor))
        for column in range(width):
            weight[word, column] -= stride * summed[column]
            summed[column] = 0


@summing_kernel
def weigh_repeats(
    ids: np.ndarray,
    depths: np.ndarray,
    salience: np.ndarray,
    nearness: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` [pieces, targets, 6]: each cache's whole weight, then the target's part of it."""
    reach, zero = len(nearness), np.float32(0)
    for piece in range(len(ids)):
        for target in range(sums.shape[1]):
            here = reach + 2 + target
            word, last, before = ids[piece, here], ids[piece, here - 1], ids[piece, here - 2]
            depth = depths[piece, here]
            all1 = all2 = all3 = hit1 = hit2 = hit3 = zero
            # Unsigned indices spare the check for negative ones, which would stop vectorising.
            for slot in range(max(0, reach - depth), reach):
                place, near = np.uint64(target + slot), nearness[np.uint64(slot)]
                one, two = np.uint64(1), np.uint64(2)
                inside = depth - reach + slot
                in1 = near * salience[piece, place + two]
                in2 = near if (ids[piece, place + one] == last) & (inside >= 1) else zero
                in3 = in2 if (ids[piece, place] == before) & (inside >= 2) else zero
                hit = np.float32(ids[piece, place + two] == word)
                all1, all2, all3 = all1 + in1, all2 + in2, all3 + in3
                hit1, hit2, hit3 = hit1 + hit * in1, hit2 + hit * in2, hit3 + hit * in3
            for column, value in enumerate((all1, all2, all3, hit1, hit2, hit3)):
                sums[piece, target, column] = value

"""What the first layer reads: the last words' rows, and bags, which are fading sums of more.

Shapes: S sequences, L targets in a sequence, R = reach + L places, W the width of a row.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nnlm.arrays.compiled import add_multiple, inline, summing_kernel
from nnlm.neural.table import as_array, narrowed, widened

BAG_DECAYS = (0.7, 0.95)
SLOT_GAIN = 3.0  # Rows are short, so the slots are amplified.
BAG_GAINS = tuple(SLOT_GAIN * (1 - decay**2) ** 0.5 for decay in BAG_DECAYS)


def read_slots(rows: Tensor, salience: Tensor, depths: Tensor, words: int, reach: int) -> Tensor:
    """[S, L, slots * W]. `rows` is [S, R, W], and `salience` weighs the places in the bags."""
    form = _RunningSums.apply if rows.is_cpu else slots_as_product
    return form(rows, salience, depths, words, reach).flatten(2)


def slots_as_product(
    rows: Tensor, salience: Tensor, depths: Tensor, words: int, reach: int
) -> Tensor:
    """[S, L, slots, W]"""
    distances, pattern = _pattern(words, reach, rows.shape[1] - reach, rows.dtype, rows.device)
    known = (distances <= depths[:, reach:, None] + 1).to(rows.dtype)
    weights = pattern * known[:, :, None]
    weights[:, :, words:] *= salience.to(rows.dtype)[:, None, None]
    return (weights.flatten(1, 2) @ rows).unflatten(1, weights.shape[1:3])


@cache
def _pattern(
    words: int, reach: int, length: int, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """How far each place is before each target, [L, R], and its part in each slot [L, slots, R]."""
    places = torch.arange(reach + length, device=device)
    distances = places[reach:, None] - places
    recent = [SLOT_GAIN * (distances == n + 1) for n in range(words)]
    fading = zip(BAG_GAINS, BAG_DECAYS, strict=True)
    bags = [gain * decay ** (distances - 1) for gain, decay in fading]
    inside = (distances > 0) & (distances <= reach)
    return distances, torch.stack([*recent, *bags], 1).where(inside[:, None], 0).to(dtype)


class _RunningSums(torch.autograd.Function):
    """The same for a CPU, which would spend most of the product on its zeros."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        rows, salience, depths, words, reach = inputs
        sequences, places, width = rows.shape
        slots = rows.new_empty(sequences, places - reach, words + len(BAG_DECAYS), width)
        ctx.places = salience.contiguous().numpy(), depths.contiguous().numpy()
        fill_slots(as_array(rows.detach()), *ctx.places, as_array(slots))
        return slots

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows = torch.zeros(*ctx.places[0].shape, gradient.shape[3])
        spread_slots(rows.numpy(), *ctx.places, as_array(gradient.contiguous()))
        return rows.to(gradient.dtype), None, None, None, None


@inline
def _word_weight(depth: int, slot: int, reach: int) -> np.float32:
    return np.float32(SLOT_GAIN * (slot <= depth and slot < reach))


@inline
def _bag_weights(
    salience: np.ndarray, depths: np.ndarray, here: int, bag: int, reach: int
) -> tuple[np.float32, np.float32, np.float32]:
    """Of the bag at the place before, of the row that enters it, and of the one that leaves."""
    decay, gain, depth = BAG_DECAYS[bag], BAG_GAINS[bag] * (depths[here] >= 0), depths[here]
    leaves = here > reach and depth >= reach
    leaving = gain * decay**reach * salience[here - 1 - reach] if leaves else 0
    return (
        np.float32(decay * (depth > 0)),
        np.float32(gain * salience[here - 1]),
        np.float32(leaving),
    )


@summing_kernel
def fill_slots(
    rows: np.ndarray, salience: np.ndarray, depths: np.ndarray, slots: np.ndarray
) -> None:
    _, length, count, width = slots.shape
    reach, words = rows.shape[1] - length, count - len(BAG_DECAYS)
    for sequence in range(len(rows)):
        own, sums = rows[sequence], np.zeros((count, width), np.float32)
        for here in range(1, reach + length):
            for slot in range(words):
                weight = _word_weight(depths[sequence, here], slot, reach)
                total, row = sums[slot], own[max(here - 1 - slot, 0)]
                for column in range(width):
                    total[column] = weight * widened(row[column])
            for bag in range(len(BAG_DECAYS)):
                kept, entering, leaving = _bag_weights(
                    salience[sequence], depths[sequence], here, bag, reach
                )
                total, new, old = sums[words + bag], own[here - 1], own[max(here - 1 - reach, 0)]
                for column in range(width):
                    change = entering * widened(new[column]) - leaving * widened(old[column])
                    total[column] = kept * total[column] + change
            for slot in range(count if here >= reach else 0):
                total, result = sums[slot], slots[sequence, here - reach, slot]
                for column in range(width):
                    result[column] = narrowed(total[column], result[column])


@summing_kernel
def spread_slots(
    rows: np.ndarray, salience: np.ndarray, depths: np.ndarray, slots: np.ndarray
) -> None:
    """The transpose of `fill_slots`, which adds to `rows`."""
    _, length, count, width = slots.shape
    reach, words = rows.shape[1] - length, count - len(BAG_DECAYS)
    for sequence in range(len(rows)):
        own, sums = rows[sequence], np.zeros((count, width), np.float32)
        for here in range(reach + length - 1, 0, -1):
            for slot in range(count if here >= reach else 0):
                total, given = sums[slot], slots[sequence, here - reach, slot]
                for column in range(width):
                    total[column] += widened(given[column])
            for slot in range(words):
                weight = _word_weight(depths[sequence, here], slot, reach)
                add_multiple(own[max(here - 1 - slot, 0)], weight, sums[slot])
                sums[slot] = 0
            for bag in range(len(BAG_DECAYS)):
                kept, entering, leaving = _bag_weights(
                    salience[sequence], depths[sequence], here, bag, reach
                )
                total = sums[words + bag]
                add_multiple(own[here - 1], entering, total)
                add_multiple(own[max(here - 1 - reach, 0)], -leaving, total)
                for column in range(width):
                    total[column] *= kept

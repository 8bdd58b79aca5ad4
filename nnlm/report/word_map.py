"""Words laid out in a plane, so that near vectors stand together and no label hides another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

from nnlm.arrays.compiled import summing_kernel

WIDTH, HEIGHT, FONT = 1000, 520, 13
LONGEST_LABEL = 14
NEIGHBOURS, SHARPNESS, STEPS = 8, 3, 400
# Most labels find room within so many pixels, which spares searching the whole map.
NEARBY = 60


class Label(NamedTuple):
    text: str
    group: int
    x: float
    y: float


@dataclass(frozen=True)
class WordMap:
    labels: list[Label]
    width: int = WIDTH
    height: int = HEIGHT
    font: int = FONT


def word_map(
    tokens: Sequence[str],
    groups: Sequence[int],
    places: np.ndarray,
    width: int = WIDTH,
    height: int = HEIGHT,
) -> WordMap:
    """Each label as near to its place, from `embed`, as the earlier ones let it be."""
    texts = [t if len(t) <= LONGEST_LABEL else t[: LONGEST_LABEL - 1] + "…" for t in tokens]
    sizes = np.array([(_width(text) + 6, FONT + 4) for text in texts])
    centres = _set_apart(places * (width, height), sizes, (width, height))
    labels = [Label(*label) for label in zip(texts, groups, *centres.T.tolist(), strict=True)]
    return WordMap(labels, width, height)


def embed(units: np.ndarray) -> np.ndarray:
    """A place in the unit square for each of two or more vectors of unit length.

    It is t-SNE (van der Maaten and Hinton 2008), with each word's reach set by a fixed neighbour.
    """
    distances = np.maximum(1 - units @ units.T, 0)
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(axis=1, keepdims=True)
    reach = np.sort(distances, axis=1)[:, [min(NEIGHBOURS, len(units) - 2)]]
    wanted = np.exp(-SHARPNESS * distances / np.maximum(reach, 1e-6))
    wanted /= wanted.sum(axis=1, keepdims=True)
    wanted = ((wanted + wanted.T) / (2 * len(units))).astype(np.float32)
    wanted[wanted < 1e-20] = 0  # Numbers near float32's least are very slow to work with.
    places = np.random.default_rng(0).normal(0, 0.01, (2, len(units))).astype(np.float32)
    _descend(places[0], places[1], wanted)
    places = places.T - places.min(axis=1)
    return 0.05 + 0.9 * places / np.maximum(places.max(axis=0), 1e-12)


@summing_kernel
def _descend(x: np.ndarray, y: np.ndarray, wanted: np.ndarray) -> None:
    """Moves the places, with momentum, until their nearness is like what is wanted."""
    count, zero, one = len(x), np.float32(0), np.float32(1)
    forces, velocity = np.zeros((count, 4)), np.zeros((count, 2))
    for step in range(STEPS):
        total = np.float32(-count)  # A word's nearness to itself does not count.
        for i in range(count):
            pull_x = pull_y = push_x = push_y = near = zero
            for j in range(count):
                dx, dy = x[i] - x[j], y[i] - y[j]
                nearness = one / (one + dx * dx + dy * dy)
                pull, push = wanted[i, j] * nearness, nearness * nearness
                pull_x, pull_y = pull_x + pull * dx, pull_y + pull * dy
                push_x, push_y, near = push_x + push * dx, push_y + push * dy, near + nearness
            for axis, force in enumerate((pull_x, pull_y, push_x, push_y)):
                forces[i, axis] = force
            total += near
        exaggeration = 4 if step < STEPS // 4 else 1
        for i in range(count):
            for axis in range(2):
                gradient = exaggeration * forces[i, axis] - forces[i, axis + 2] / total
                velocity[i, axis] = 0.8 * velocity[i, axis] - count / exaggeration * gradient
            x[i], y[i] = x[i] + velocity[i, 0], y[i] + velocity[i, 1]


def _set_apart(wishes: np.ndarray, sizes: np.ndarray, area: tuple[int, int]) -> np.ndarray:
    """Put each box in turn at the free spot that is nearest to its wish."""
    centres, middle = np.zeros(wishes.shape), np.array(area) / 2
    for box, (wish, size) in enumerate(zip(wishes, sizes, strict=True)):
        least, most = np.minimum(size / 2, middle), np.maximum(area - size / 2, middle)
        wish, clearances = wish.clip(least, most), (size + sizes[:box]) / 2
        for reach in (NEARBY, max(area)):
            low, high = np.maximum(wish - reach, least), np.minimum(wish + reach, most)
            xs, ys = map(np.arange, low.round(), high.round() + 1, (4, 3))
            same_column = np.abs(xs[:, None] - centres[:box, 0]) < clearances[:, 0]
            same_row = np.abs(ys[:, None] - centres[:box, 1]) < clearances[:, 1]
            overlaps = same_column.astype(np.float32) @ same_row.T.astype(np.float32)
            cost = (xs[:, None] - wish[0]) ** 2 + (ys - wish[1]) ** 2 + sum(area) ** 2 * overlaps
            column, row = np.unravel_index(cost.argmin(), cost.shape)
            if not overlaps[column, row]:
                break
        centres[box] = xs[column], ys[row]
    return centres


def _width(text: str) -> float:
    is_wide = (east_asian_width(c) in ("W", "F", "A") or c.isupper() or c in "mw" for c in text)
    return sum(FONT if wide else 0.65 * FONT for wide in is_wide)

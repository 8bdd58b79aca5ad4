"""Words laid out in a plane, so that near vectors stand together and no label hides another."""

from dataclasses import dataclass
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

WIDTH, HEIGHT, FONT = 1000, 520, 13
LONGEST_LABEL = 14
NEIGHBOURS, STEPS = 8, 300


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


def word_map(tokens: list[str], groups: list[int], units: np.ndarray) -> WordMap:
    """For two or more words with vectors of unit length."""
    texts = [t if len(t) <= LONGEST_LABEL else t[: LONGEST_LABEL - 1] + "…" for t in tokens]
    sizes = np.array([(_width(text) + 6, FONT + 4) for text in texts])
    places = _embed(units.astype(np.float64))
    places = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-12)
    centres = _set_apart((0.05 + 0.9 * places) * (WIDTH, HEIGHT), sizes).round(1)
    return WordMap([Label(*label) for label in zip(texts, groups, *centres.T, strict=True)])


def _embed(units: np.ndarray) -> np.ndarray:
    """t-SNE (van der Maaten and Hinton 2008), with each word's reach set by a fixed neighbour."""
    distances = np.maximum(1 - units @ units.T, 0)
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(axis=1, keepdims=True)
    reach = np.sort(distances, axis=1)[:, [min(NEIGHBOURS, len(units) - 2)]]
    wanted = np.exp(-distances / np.maximum(reach, 1e-6))
    wanted /= wanted.sum(axis=1, keepdims=True)
    wanted = (wanted + wanted.T) / (2 * len(units))
    places = np.random.default_rng(0).normal(0, 0.01, (len(units), 2))
    velocity = np.zeros_like(places)
    for step in range(STEPS):
        squares = (places**2).sum(axis=1)
        nearness = 1 / (1 + squares[:, None] + squares - 2 * places @ places.T)
        np.fill_diagonal(nearness, 0)
        exaggeration = 4 if step < STEPS // 4 else 1
        pull = (exaggeration * wanted - nearness / nearness.sum()) * nearness
        gradient = pull.sum(axis=1, keepdims=True) * places - pull @ places
        velocity = 0.8 * velocity - len(units) / 4 * gradient
        places += velocity
    return places


def _set_apart(wishes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Put each box in turn at the free spot that is nearest to its wish."""
    across, down = np.arange(0, WIDTH, 4), np.arange(0, HEIGHT, 3)
    centres = np.zeros_like(wishes)
    for box, ((x, y), (width, height)) in enumerate(zip(wishes, sizes, strict=True)):
        xs = across[np.abs(across - WIDTH / 2) <= (WIDTH - width) / 2]
        ys = down[np.abs(down - HEIGHT / 2) <= (HEIGHT - height) / 2]
        same_column = np.abs(xs[:, None] - centres[:box, 0]) < (width + sizes[:box, 0]) / 2
        same_row = np.abs(ys[:, None] - centres[:box, 1]) < (height + sizes[:box, 1]) / 2
        overlaps = same_column.astype(np.float32) @ same_row.T.astype(np.float32)
        cost = np.hypot(xs[:, None] - x, ys - y) + (WIDTH + HEIGHT) * overlaps
        column, row = np.unravel_index(cost.argmin(), cost.shape)
        centres[box] = xs[column], ys[row]
    return centres


def _width(text: str) -> float:
    is_wide = (east_asian_width(c) in ("W", "F", "A") or c.isupper() or c in "mw" for c in text)
    return sum(FONT if wide else 0.65 * FONT for wide in is_wide)

"""Arrays that are cut into spans by offsets, such as tokens into sentences."""

from itertools import pairwise

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of these spans starts if they stand end to end, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spread(per_span: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each span's value, for each of its items."""
    return np.repeat(per_span, np.diff(offsets))


def kept_lengths(kept: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many items of each span are kept."""
    return np.diff(offsets_of(kept)[offsets])


def even_groups(sizes: list[int] | np.ndarray, count: int) -> list[range]:
    """At most `count` runs of consecutive items, of about the same total size."""
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    groups = (middles * count / (np.sum(sizes) + 1)).astype(np.int64)
    starts = [*np.flatnonzero(np.diff(groups, prepend=-1)).tolist(), len(sizes)]
    return [range(start, end) for start, end in pairwise(starts)]

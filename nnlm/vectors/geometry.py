"""What is done to a whole table of vectors at once. Nothing here changes its argument."""

from functools import partial

import numpy as np

from nnlm.process.cores import in_threads

# A frequent word's own row is well trained: at this frequency it borrows half as much.
WELL_TRAINED = 1e-4
# Clusters are made from the first so many rows, which are the commonest words.
CLUSTERED_WORDS, WORDS_PER_CLUSTER, SHARPNESS = 30_000, 30, 12
ROWS_PER_BATCH = 2048


def need_of(counts: np.ndarray) -> np.ndarray:
    """How much each word needs to borrow from others, from 0 to 1."""
    return (WELL_TRAINED / (WELL_TRAINED + counts / counts.sum())).astype(np.float32)


def normalized(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, or all zeros."""
    lengths = np.sqrt(np.einsum("...j,...j->...", vectors, vectors))
    return vectors / np.where(lengths > 0, lengths, 1)[..., None]


def whitening(vectors: np.ndarray, counts: np.ndarray, power: float) -> tuple[np.ndarray, ...]:
    """The mean, the principal directions as columns, falling, and the scale that evens each out.

    At power 1 it does so fully. A word weighs as much as the root of its count.
    """
    weights = np.sqrt(counts + 1, dtype=np.float32)
    weights /= weights.sum()
    mean = weights @ vectors
    weighted = (vectors - mean) * np.sqrt(weights)[:, None]
    variances, directions = np.linalg.eigh(weighted.T @ weighted)
    scales = (variances + 1e-4 * variances.max() + 1e-12) ** (-power / 2)
    return mean, directions[:, ::-1], scales[::-1]


def whitened(vectors: np.ndarray, counts: np.ndarray, power: float) -> np.ndarray:
    """Centred and evened out, but not turned, and at length 1."""
    mean, directions, scales = whitening(vectors, counts, power)
    return normalized((vectors - mean) @ ((directions * scales) @ directions.T))


def reduced(vectors: np.ndarray, counts: np.ndarray, power: float, dim: int) -> np.ndarray:
    """The same in the first `dim` principal directions."""
    mean, directions, scales = whitening(vectors, counts, power)
    return normalized((vectors - mean) @ (directions * scales)[:, :dim])


def predicted(target: np.ndarray, source: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What a linear map of `source` can tell of `target`. Frequent words teach it most."""
    weighted = source.T * np.log1p(counts, dtype=np.float32) ** 2
    gram = (weighted @ source).astype(float)
    gram += (1e-3 * gram.trace() / len(gram) + 1e-12) * np.eye(len(gram))
    return source @ np.linalg.solve(gram, weighted @ target).astype(np.float32)


def turned_to(target: np.ndarray, source: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`source`, rotated to lie as near `target` as it can."""
    left, _, right = np.linalg.svd((source.T * np.log1p(counts, dtype=np.float32)) @ target)
    return source @ (left @ right)


def local_means(units: np.ndarray) -> np.ndarray:
    """For each row, the mean of the rows that lie around it, by soft k-means."""
    common = units[:CLUSTERED_WORDS]
    means = common[::WORDS_PER_CLUSTER]
    for _ in range(3):
        sums, sizes = zip(*in_threads(partial(_sums, means), _batches(common)), strict=True)
        means = np.sum(sums, axis=0) / (1 + np.sum(sizes, axis=0))[:, None]
    return np.vstack(
        in_threads(lambda batch: _memberships(batch, means, SHARPNESS) @ means, _batches(units))
    )


def _sums(means: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each cluster's members, and of their shares."""
    shares = _memberships(units, means, 3 * SHARPNESS)
    return shares.T @ units, shares.sum(axis=0)


def _memberships(units: np.ndarray, means: np.ndarray, sharpness: float) -> np.ndarray:
    shares = np.exp(units @ (sharpness * normalized(means).T))
    return shares / shares.sum(axis=1, keepdims=True)


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(ROWS_PER_BATCH, len(rows), ROWS_PER_BATCH))

"""The largest singular values and left singular vectors of a matrix A that is somewhere else.

Block Lanczos on A·Aᵀ, with full reorthogonalisation and thick restarts. All that it needs of A is
the product of A·Aᵀ with a few columns at a time, which is one pass over A.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

Gram = Callable[[np.ndarray], np.ndarray]
"""Takes `dense` and returns A·Aᵀ·dense, in the same type."""

WIDTH = 32


def centred(gram: Gram) -> Gram:
    """The same for A less its column means. That matrix is P·A, where P subtracts a mean."""

    def less_mean(dense: np.ndarray) -> np.ndarray:
        return dense - dense.mean(axis=0, dtype=np.float64).astype(dense.dtype)

    return lambda dense: less_mean(gram(less_mean(dense)))


def truncated_svd(
    gram: Gram, size: int, dim: int, *, tolerance: float, dtype: type[np.floating]
) -> tuple[np.ndarray, np.ndarray]:
    """`dim` falling singular values and their vectors [size, dim], both zero beyond the rank.

    Each pair has ‖A·Aᵀ·u − σ²·u‖ ≤ tolerance·σ², as far as rounding allows.
    """
    capacity = 3 * dim + 4 * WIDTH
    # BLAS threads wait for each other by spinning, which is very slow on a busy machine.
    with threadpool_limits(1, "blas"):
        if size <= capacity + 2 * WIDTH:
            squares, vectors = _falling_eigenpairs(gram(np.eye(size, dtype=dtype)))
        else:
            squares, vectors = _iterate(gram, np.empty((capacity, size), dtype), dim, tolerance)
    rank = np.count_nonzero(squares[:dim] > _rounding(squares, dtype))
    values, left = np.zeros(dim), np.zeros((size, dim), dtype)
    values[:rank], left[:, :rank] = np.sqrt(squares[:rank]), _fix_signs(vectors[:, :rank])
    return values, left


def _iterate(
    gram: Gram, basis: np.ndarray, dim: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Grow orthonormal rows in `basis`, and A·Aᵀ as seen in them, until `dim` pairs converge."""
    (capacity, size), dtype = basis.shape, basis.dtype.type
    random = np.random.default_rng(0)
    projected = np.zeros((capacity, capacity))
    residual, used = random.standard_normal((size, WIDTH)).astype(dtype), 0
    while True:
        block = _orthonormal(residual, basis[:used], random)
        new, used = slice(used, used + WIDTH), used + WIDTH
        basis[new] = block.T
        residual = gram(block)
        projected[:used, new] = _remove_span(residual, basis[:used])
        squares, mixes = _falling_eigenpairs(projected[:used, :used])
        if used >= dim:
            last = mixes[new, :dim]
            errors = np.sqrt(np.abs(np.sum(last * ((residual.T @ residual) @ last), axis=0)))
            if not np.any(errors > tolerance * squares[:dim] + _rounding(squares, dtype)):
                return squares, basis[:used].T @ mixes[:, :dim].astype(dtype)
        if used + WIDTH > capacity:
            kept = capacity // 2
            basis[:kept] = mixes[:, :kept].T.astype(dtype) @ basis[:used]
            projected[:kept, :kept], used = np.diag(squares[:kept]), kept


def _remove_span(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Subtract from `block` what lies along the rows of `basis`, and return how much that was."""
    overlaps = basis @ block
    block -= basis.T @ overlaps
    return overlaps


def _orthonormal(block: np.ndarray, basis: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Orthonormal columns for a `block` that is clear of `basis` but for rounding.

    Where the block has too few directions, as when A's rank is used up, random ones fill it.
    """
    cleared_twice = False
    while True:
        squares, axes = _falling_eigenpairs(block.T @ block)
        lost = squares <= _rounding(squares, block.dtype.type)
        block = block @ (axes / np.sqrt(np.where(lost, 1, squares))).astype(block.dtype)
        if cleared_twice and squares[-1] > 0.5 and squares[0] < 2:
            return block
        block[:, lost] = random.standard_normal((len(block), lost.sum())) / np.sqrt(len(block))
        _remove_span(block, basis)
        cleared_twice = True


def _falling_eigenpairs(upper_triangle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(upper_triangle.astype(np.float64), UPLO="U")
    return values[::-1], vectors[:, ::-1]


def _rounding(squares: np.ndarray, dtype: type[np.floating]) -> float:
    """Eigenvalues up to this size cannot be told from zero."""
    return 16 * float(np.finfo(dtype).eps) * max(squares[0], 0)


def _fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Make each column's largest entry positive: the first, where rounding could pick another."""
    sizes = np.abs(vectors)
    largest = np.argmax(sizes >= 0.999 * sizes.max(axis=0), axis=0)
    return vectors * np.sign(vectors[largest, np.arange(len(largest))])

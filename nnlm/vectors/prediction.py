"""One gentle pass of word2vec's CBOW (Mikolov et al. 2013), from vectors that are already good.

Counts reward a vector for what its word shares with others. Guessing a word from those around it
rewards what tells it from them: that 柏林 goes with 德国, and not with any country.
"""

import numpy as np

from nnlm.arrays.compiled import add_multiple, inline, prefetch, summing_kernel
from nnlm.arrays.hashing import combine
from nnlm.vectors.contexts import HALF_WINDOW, SMOOTHING, Contexts
from nnlm.vectors.geometry import normalized, whitened
from nnlm.vectors.products import in_cache_lines

RATE, NEGATIVES = 0.015, 3
# The lengths and the offset at which the vectors, as they come, already guess fairly well.
INPUT_LENGTH, OUTPUT_LENGTH, BIAS = 3, 2, -2
NOISE_WORDS, LONGEST_RUN = 1 << 20, 64


def sharpened(vectors: np.ndarray, counts: np.ndarray, contexts: Contexts) -> np.ndarray:
    """At length 1, as `vectors` are: the sum of each word's input and output row."""
    inputs, outputs = (in_cache_lines(n * vectors) for n in (INPUT_LENGTH, OUTPUT_LENGTH))
    if len(contexts.ids):
        _train(inputs, outputs, contexts.ids, contexts.offsets, _noise_words(contexts.ids))
    inputs, outputs = (whitened(normalized(rows), counts, 0) for rows in (inputs, outputs))
    return normalized(inputs + outputs)


def _noise_words(ids: np.ndarray) -> np.ndarray:
    shares = np.bincount(ids) ** SMOOTHING
    drawn = np.random.default_rng(0).choice(len(shares), NOISE_WORDS, p=shares / shares.sum())
    return drawn.astype(np.int32)


@summing_kernel
def _train(
    inputs: np.ndarray, outputs: np.ndarray, ids: np.ndarray, offsets: np.ndarray, noise: np.ndarray
) -> None:
    """Running sums of the rows, and of their gradients, make a window cost as much as one word."""
    sums = np.zeros((LONGEST_RUN + 1, inputs.shape[1]), np.float32)
    gradients, mean = np.zeros_like(sums), np.zeros(inputs.shape[1], np.float32)
    for sentence in range(len(offsets) - 1):
        for start in range(offsets[sentence], offsets[sentence + 1] - 1, LONGEST_RUN):
            words = ids[start : min(start + LONGEST_RUN, offsets[sentence + 1])]
            rate = np.float32(RATE * (1 - start / len(ids)))
            for here, word in enumerate(words):
                _fetch(outputs, word)
                for column in range(len(mean)):
                    sums[here + 1, column] = sums[here, column] + inputs[word, column]
            for here, word in enumerate(words):
                mean[:] = 0
                _add_window(mean, np.float32(1 / _others(here, len(words))), sums, here, len(words))
                gradient = gradients[here + 1]
                for column in range(len(mean)):
                    gradient[column] = gradients[here, column]
                _learn(outputs[word], mean, gradient, 1, rate)
                # Four words in a row share their negatives, which then stay in the cache.
                first = np.int64(combine(np.uint64(start), here >> 2) >> np.uint64(32))
                for draw in range(first, first + NEGATIVES):
                    _learn(outputs[noise[draw % NOISE_WORDS]], mean, gradient, 0, rate)
            for here, word in enumerate(words):
                _add_window(inputs[word], np.float32(1), gradients, here, len(words))


@inline
def _fetch(rows: np.ndarray, word: int) -> None:
    for column in range(0, rows.shape[1], 16):
        prefetch(rows, word * rows.shape[1] + column)


@inline
def _others(here: int, length: int) -> int:
    return min(length - 1, here + HALF_WINDOW) - max(0, here - HALF_WINDOW)


@inline
def _add_window(total: np.ndarray, factor: float, sums: np.ndarray, here: int, length: int) -> None:
    """Of the rows around `here`, given their running sums."""
    first, end = max(0, here - HALF_WINDOW), min(length, here + HALF_WINDOW + 1)
    for i in range(len(total)):
        total[i] += factor * (sums[end, i] - sums[first, i] - sums[here + 1, i] + sums[here, i])


@inline
def _learn(
    row: np.ndarray, mean: np.ndarray, gradient: np.ndarray, truth: int, rate: float
) -> None:
    score = np.float32(BIAS)
    for column in range(len(row)):
        score += row[column] * mean[column]
    step = np.float32(rate * (truth - 1 / (1 + np.exp(-score))))
    add_multiple(gradient, step, row)
    add_multiple(row, step, mean)

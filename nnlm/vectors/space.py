"""Cosines between word vectors: neighbours and analogies, by id."""

import numpy as np

from nnlm.arrays.ranking import highest
from nnlm.ids.special import FIRST_WORD
from nnlm.vectors.geometry import normalized

# Levy and Goldberg's guard against dividing by zero, at the value that gensim gives it.
COSMUL_EPSILON = 1e-6
ANALOGY_METHODS = ("add", "mul")
SENTENCE_TOKENS = 4
"""From so many tokens on, a text is compared as a sentence."""
SENTENCE_EXTRA = 512
"""How many more numbers its vector has than a word's."""


def cos_add(to_a: np.ndarray, to_b: np.ndarray, to_c: np.ndarray) -> np.ndarray:
    """3CosAdd: how well each word ends `a : b = c : ?`, given its cosines to the three."""
    return to_b - to_a + to_c


def cos_mul(to_a: np.ndarray, to_b: np.ndarray, to_c: np.ndarray) -> np.ndarray:
    """3CosMul, with cosines moved into [0, 1]."""
    return (1 + to_b) * (1 + to_c) / (2 * to_a + (2 + 4 * COSMUL_EPSILON))


class Space:
    """Word vectors at unit length."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.units = normalized(vectors)
        is_zero = np.einsum("ij,ij->i", self.units, self.units) == 0
        self.never_offered = np.flatnonzero(is_zero | (np.arange(len(vectors)) < FIRST_WORD))

    def cosines(self, words: int | list[int]) -> np.ndarray:
        """The cosine of each of `words` to every word."""
        return self.units[words] @ self.units.T

    def analogy(self, units: np.ndarray, method: str) -> np.ndarray:
        """Every word's score as the end of `a : b = c : ?`, given those three at length 1."""
        if method == "mul":
            return cos_mul(*units @ self.units.T)
        # It is linear, so one product serves for three, and gives a cosine.
        return self.units @ normalized(cos_add(*units))

    def best(self, scores: np.ndarray, k: int, leave_out: list[int]) -> np.ndarray:
        """The ids of the `k` highest scores, best first. Overwrites those it leaves out."""
        scores[self.never_offered] = scores[leave_out] = -np.inf
        ids = highest(scores, k)
        return ids[scores[ids] > -np.inf]

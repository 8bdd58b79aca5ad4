"""The characters of the vocabulary: their places in a sort order, and what Chinese ones mean."""

import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from nnlm.vectors.geometry import normalized

HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")


class Characters:
    """The Han characters of some words, by code point."""

    def __init__(self, words: Sequence[str]) -> None:
        distinct, which = np.unique(_code_points(words), return_inverse=True)
        rows = np.repeat(np.arange(len(words)), list(map(len, words)))
        cells = np.ones(len(rows), np.float32), (rows, which)
        is_han = np.array([bool(HAN.match(chr(point))) for point in distinct.tolist()], bool)
        self.listed = list(map(chr, distinct[is_han].tolist()))
        self.of_words = scipy.sparse.csr_array(cells, (len(words), len(distinct)))[:, is_han].sign()
        """Words by characters, with 1 where a word has a character."""

    def meanings(self, vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each character, the direction of all the words that have it."""
        return normalized(self.of_words.T * np.log1p(counts, dtype=np.float32) @ vectors)


def rank_characters(words: list[str], counts: np.ndarray) -> dict[str, dict[str, int]]:
    """For each order, the place of each character of `words`, from 1. Ties go by code point."""
    distinct, which = np.unique(_code_points(words), return_inverse=True)
    totals = np.bincount(which, np.repeat(counts, [len(word) for word in words]))
    orders = {"frequency": distinct[np.argsort(-totals, kind="stable")], "codepoint": distinct}
    return {
        name: {chr(point): place for place, point in enumerate(order.tolist(), 1)}
        for name, order in orders.items()
    }


def _code_points(words: Sequence[str]) -> np.ndarray:
    return np.frombuffer("".join(words).encode("utf-32-le"), "<u4")

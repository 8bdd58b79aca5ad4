"""Words that are made from others, such as 科学家 from 科学, 看看 from 看 or `slowly` from `slow`.

A pattern moves all its words the same way from their bases (Soricut and Och 2015), so the mean of
those moves tells more of a rare word than its few occurrences do. Spelling only proposes: 法国 is
no kind of 法. A word follows a pattern as far as its vector already does.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse

from nnlm.ids.special import FIRST_WORD
from nnlm.vectors.characters import HAN
from nnlm.vectors.geometry import need_of, normalized

FEWEST_WORDS = 4
LONGEST_HAN_AFFIX, LONGEST_AFFIX, SHORTEST_STEM = 3, 4, 3
# A word that fits this badly stays where it is, and one that fits this well moves all the way.
NO_FIT, FULL_FIT = 0.22, 0.63
BASE_WEIGHT, MOVE_WEIGHT = 0.55, 0.6


class Derivations:
    """How far each word follows from each base and pattern that its spelling allows."""

    def __init__(self, vectors: np.ndarray, tokens: Sequence[str], counts: np.ndarray) -> None:
        """`vectors` have length 1, and must owe nothing to the spelling that they are to judge."""
        words, bases, patterns, is_character = _candidates(tokens)
        size, kinds = len(tokens), patterns.max(initial=0) + 1
        closeness = np.einsum("ij,ij->i", vectors[words], vectors[bases])
        trust = np.log1p(counts[words]) * np.clip(closeness + 0.2, 0.05, 1)
        self._words_of = _matrix(trust, patterns, words, (kinds, size))
        self._bases_of = _matrix(trust, patterns, bases, (kinds, size))

        moves = self._moves(vectors, 0.7)
        own_move = trust[:, None].astype(np.float32) * (vectors[words] - 0.7 * vectors[bases])
        others = normalized(moves[patterns] - own_move)
        fit = (
            closeness
            + 0.8 * np.einsum("ij,ij->i", others, vectors[words])
            + 0.5 * (np.bincount(patterns, closeness) / (np.bincount(patterns) + 2))[patterns]
            # One character has many senses, and a word is seldom made from a rarer one.
            - (0.22 + 0.12 * (1 - need_of(counts)[words])) * is_character
            - 0.1 * np.log(np.maximum((counts[words] + 1) / (counts[bases] + 1), 1))
        )
        # Of several ways to make a word, the best fit takes nearly all.
        shares = np.exp(8 * fit)
        shares /= np.bincount(words, shares)[words]
        shares *= np.clip((fit - NO_FIT) / (FULL_FIT - NO_FIT), 0, 1)
        self._to_bases = _matrix(BASE_WEIGHT * shares, words, bases, (size, size))
        self._to_moves = _matrix(MOVE_WEIGHT * shares, words, patterns, (size, kinds))

    def of(self, vectors: np.ndarray) -> np.ndarray:
        """What to add to each vector: its base, and its pattern's move, away from the bases."""
        return self._to_bases @ vectors + self._to_moves @ normalized(self._moves(vectors, 1.6))

    def _moves(self, vectors: np.ndarray, base_share: float) -> np.ndarray:
        return (self._words_of - np.float32(base_share) * self._bases_of) @ vectors


def _candidates(tokens: Sequence[str]) -> np.ndarray:
    """Rows of words, their bases, their patterns, and whether the base is one character."""
    ids = {token: word for word, token in enumerate(tokens) if word >= FIRST_WORD}
    numbers: dict[str, int] = {}
    rows = [
        (word, ids[base], numbers.setdefault(pattern, len(numbers)), len(base) == 1)
        for token, word in ids.items()
        if len(token) > 1 and token.isalpha()
        for base, pattern in _readings(token)
        if base in ids
    ]
    table = np.array(rows, np.int64).reshape(-1, 4)
    return table[np.bincount(table[:, 2])[table[:, 2]] >= FEWEST_WORDS].T


def _readings(word: str) -> Iterator[tuple[str, str]]:
    """Each base that the spelling allows, with the pattern in which `_` stands for it."""
    is_han = bool(HAN.search(word))
    if is_han and len(word) <= 3 and word[0] == word[-1]:
        yield word[0], f"_{word[1:-1]}_"
    elif is_han and word == word[0] * 2 + word[-1] * 2:
        yield word[1:3], "____"
    else:
        longest, stem = (LONGEST_HAN_AFFIX, 1) if is_han else (LONGEST_AFFIX, SHORTEST_STEM)
        for length in range(1, min(longest, len(word) - stem) + 1):
            yield word[:-length], f"_{word[-length:]}"
            yield word[length:], f"{word[:length]}_"


def _matrix(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((values.astype(np.float32), (rows, columns)), shape)

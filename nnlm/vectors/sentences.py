"""Sentence vectors: what a text's words mean, and beside that, which words they are.

Word vectors put 北京 next to 上海 and 三 next to 四, while sentences that differ in just those say
different things. So the weighted mean of the word vectors is followed by a hashed bag of the text's
Chinese characters and other words. One last number is shared by all texts. It grows with their
length, since one differing word matters less among many.
"""

import math
import re
import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from nnlm.store.tables import as_numpy
from nnlm.text.word_classes import word_class
from nnlm.vectors.characters import HAN
from nnlm.vectors.composition import CLASS_WEIGHTS, Composer
from nnlm.vectors.geometry import normalized, whitening
from nnlm.vectors.space import SENTENCE_EXTRA

SLOTS = SENTENCE_EXTRA - 1
# Their shares of a cosine. That of length is half as much for a text of `FEW_WORDS` nouns.
MEANING_SHARE, LENGTH_SHARE, FEW_WORDS = 0.25, 0.4, 2
# However often a text repeats something, it counts as no more than this many words.
SATURATION = 1.5
TEXTS_PER_BATCH, REMEMBERED_WORDS = 4096, 1 << 16
_UNITS = re.compile(rf"{HAN.pattern}|(?:(?!{HAN.pattern})[^▁])+")


class _Word(NamedTuple):
    weight: float
    meaning: np.ndarray
    units: list[int]
    """Each has its slot in the low 16 bits, and its sign in the next."""
    rarities: list[float]


class SentenceEncoder:
    def __init__(self, composer: Composer) -> None:
        self._composer, counts = composer, composer.vocabulary.counts
        self._mean, directions, scales = whitening(composer.units, counts, 0.5)
        self._evening = (directions * (scales / scales.mean())) @ directions.T
        characters = composer.characters
        totals = characters.of_words.T @ counts
        order = np.argsort(-totals, kind="stable").tolist()
        self._ranked = {characters.listed[i]: (rank, totals[i]) for rank, i in enumerate(order)}
        self._total = max(totals.sum(), counts.sum())
        self._word = lru_cache(REMEMBERED_WORDS)(self._look_up)
        self.dim = len(self._mean) + SLOTS + 1

    def encode(self, texts: pa.Array) -> np.ndarray:
        """For each list of tokens a vector of length 1, or zeros if nothing in it is known."""
        vectors = np.zeros((len(texts), self.dim), np.float32)
        for start in range(0, len(texts), TEXTS_PER_BATCH):
            batch = texts[start : start + TEXTS_PER_BATCH]
            if len(batch.flatten()):
                vectors[start : start + len(batch)] = self._encode_batch(batch)
        return vectors

    def _encode_batch(self, texts: pa.Array) -> np.ndarray:
        tokens = texts.flatten().dictionary_encode()
        weights, meanings, units, rarities = zip(
            *map(self._word, tokens.dictionary.to_pylist()), strict=True
        )
        offsets = as_numpy(texts.offsets)
        cells = (
            np.ones(len(tokens), np.float32),
            as_numpy(tokens.indices).copy(),
            offsets - offsets[0],
        )
        counts = scipy.sparse.csr_array(cells, (len(texts), len(weights)))
        counts.sum_duplicates()
        present, weighing = counts.sign(), np.array(weights, np.float32)

        meaning = normalized(present @ np.stack(meanings))
        spelling = normalized(_hashed_bags(counts, weighing, units, rarities))
        length = (present @ weighing)[:, None]
        shared = LENGTH_SHARE * length / (length + FEW_WORDS)
        own = np.hstack([MEANING_SHARE**0.5 * meaning, (1 - MEANING_SHARE) ** 0.5 * spelling])
        vectors = np.hstack([np.sqrt(1 - shared) * normalized(own), np.sqrt(shared)])
        return vectors * meaning.any(axis=1, keepdims=True)

    def _look_up(self, token: str) -> _Word:
        meaning = self._composer.word(token)
        if meaning.any():
            meaning = self._composer.weight(token) * normalized(
                (meaning - self._mean) @ self._evening
            )
        units, rarities = [], []
        for unit in _UNITS.findall(token.lower()) or [token]:
            hashed = zlib.crc32(unit.encode())
            # The commonest characters have a slot each.
            slot, count = self._ranked.get(unit) or (hashed >> 1, self._composer.count(unit))
            units.append(hashed << 16 | slot % SLOTS)
            rarities.append(max(math.log(self._total / (count + 10)) - 3, 0.5) ** 0.3)
        return _Word(CLASS_WEIGHTS[word_class(token)], meaning, units, rarities)


def _hashed_bags(
    counts: scipy.sparse.csr_array,
    weights: np.ndarray,
    units: tuple[list[int], ...],
    rarities: tuple[list[float], ...],
) -> np.ndarray:
    """The units of a word share its weight, so that a long word counts no more than a short one."""
    lengths = np.array(list(map(len, units)))
    every = np.array([unit for own in units for unit in own])
    distinct, firsts, which = np.unique(every, return_index=True, return_inverse=True)
    cells = np.repeat(weights / lengths, lengths), which, np.append(0, np.cumsum(lengths))
    bags = counts @ scipy.sparse.csr_array(cells, (len(units), len(distinct)))
    signs = 1 - 2 * (distinct >> 16 & 1)
    factors = signs * np.array([rarity for own in rarities for rarity in own])[firsts]
    values = (np.tanh(bags.data / SATURATION) * factors[bags.indices]).astype(np.float32)
    slots = values, (distinct & 0xFFFF)[bags.indices], bags.indptr
    return scipy.sparse.csr_array(slots, (counts.shape[0], SLOTS)).toarray()

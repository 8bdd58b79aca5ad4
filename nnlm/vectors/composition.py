"""A vector for a word or phrase that the vocabulary lacks, from its parts and its characters."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from nnlm.ids.special import FIRST_WORD, TOKEN_SPACE
from nnlm.ids.vocabulary import Vocabulary
from nnlm.text.word_classes import word_class
from nnlm.vectors.characters import HAN, Characters
from nnlm.vectors.geometry import normalized

# How much a word counts in a text, by its class: marks, numbers, particles, function words,
# modifiers, verbs, nouns and others.
CLASS_WEIGHTS = (0.0, 1.5, 0.5, 0.3, 0.55, 0.75, 1.0, 0.85)
# A shorter run of letters inside a word is mostly there by chance.
SHORTEST_STEM, LONGEST_PART = 4, 24
CHARACTER_WEIGHT = 0.5


class Composer:
    def __init__(self, units: np.ndarray, vocabulary: Vocabulary) -> None:
        """`units` are the word vectors at length 1."""
        self.units, self.vocabulary = units, vocabulary
        self._tokens = int(vocabulary.counts.sum())

    def phrase(self, tokens: Sequence[str]) -> np.ndarray:
        """At length 1, or zeros if nothing in it is known."""
        weighted = (self.weight(token) * self.word(token) for token in tokens)
        return normalized(sum(weighted, np.zeros_like(self.units[0])))

    def word(self, token: str) -> np.ndarray:
        """The same for one token."""
        if word := self._id(token):
            return self.units[word]
        vector = np.zeros_like(self.units[0])
        for part in self.parts(token):
            if len(part) > 1:
                vector += len(part) * self.units[self._id(part)]
        for character in HAN.findall(token):
            vector += CHARACTER_WEIGHT * self._meanings.get(character, 0)
        return normalized(vector)

    def weight(self, token: str) -> float:
        """Rare words and nouns say most."""
        return CLASS_WEIGHTS[word_class(token)] * math.log1p(self._tokens / (self.count(token) + 5))

    def count(self, token: str) -> int:
        return int(self.vocabulary.counts[word]) if (word := self._id(token)) else 0

    def parts(self, token: str) -> list[str]:
        """The known words and characters that it is made of, the longest first from the left."""
        if word := self._id(token):
            return [self.vocabulary.tokens[word].as_py()]
        return [part for piece in token.split(TOKEN_SPACE) for part in self._parts_of(piece)]

    def _parts_of(self, piece: str) -> Iterator[str]:
        if self._id(piece):
            yield piece
            return
        found, start = [], 0
        while start < len(piece):
            is_han = bool(HAN.match(piece[start]))
            ends = range(min(len(piece), start + LONGEST_PART), start, -1)
            words = (piece[start:end] for end in ends[: 1 - (2 if is_han else SHORTEST_STEM)])
            part = next(filter(self._id, words), piece[start] if is_han else "")
            found += [part] * (len(part) > 1 or part in self._meanings)
            start += len(part) or 1
        if HAN.search(piece) or 2 * sum(map(len, found)) >= len(piece):
            yield from found

    def _id(self, token: str) -> int:
        """Of the first casing that has a vector, or 0."""
        for word in self.vocabulary.ids([token, token.lower(), token.title(), token.upper()]):
            if word >= FIRST_WORD and self.units[word].any():
                return int(word)
        return 0

    @cached_property
    def characters(self) -> Characters:
        return Characters(self.vocabulary.tokens.to_pylist())

    @cached_property
    def _meanings(self) -> dict[str, np.ndarray]:
        meanings = self.characters.meanings(self.units, self.vocabulary.counts)
        return {
            c: row for c, row in zip(self.characters.listed, meanings, strict=True) if row.any()
        }

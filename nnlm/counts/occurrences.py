"""Finds a run of tokens in the tokenized text itself, which answers what no table holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.counts.postings import Postings
from nnlm.ids.special import BOS, EOS, SPECIAL_TOKENS
from nnlm.store.tables import as_numpy

if TYPE_CHECKING:
    from nnlm.corpus.parts import Part


class PartSearch:
    """Reads through the part for each search."""

    def __init__(self, part: "Part") -> None:
        self.part = part

    def occurrences(self, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Where the words start among the part's tokens, and in which sentence.

        `<s>` may stand before them and `</s>` after them.
        """
        opens, closes = tokens[0] == SPECIAL_TOKENS[BOS], tokens[-1] == SPECIAL_TOKENS[EOS]
        words = [self._ids_of(token) for token in tokens[opens : len(tokens) - closes]]
        starts = self._candidates(words) if words else np.empty(0, np.int64)
        offsets = self.part.sentence_offsets
        for place, ids in enumerate(words):
            starts = starts[_among(self.part.ids.take(starts + place, mode="clip"), ids)]
        sentences = np.searchsorted(offsets, starts.astype(offsets.dtype), "right") - 1
        before, after = starts - offsets[sentences], offsets[sentences + 1] - starts - len(words)
        fits = (after >= 0) & (before * opens == 0) & (after * closes == 0)
        return starts[fits], sentences[fits]

    def words_around(self, tokens: Sequence[str], window: int) -> tuple[pa.Array, np.ndarray]:
        """The words within `window` places of the tokens in their sentence, with their counts."""
        starts, sentences = self.occurrences(tokens)
        places = starts[:, None] + np.r_[-window:0, len(tokens) : len(tokens) + window]
        first, end = (self.part.sentence_offsets[sentences + n, None] for n in (0, 1))
        near = self.part.ids[places[(places >= first) & (places < end)]]
        ids, counts = np.unique(near, return_counts=True)
        return self.part.words.take(ids), counts

    def _ids_of(self, token: str) -> list[int]:
        return pc.indices_nonzero(pc.equal(self.part.words, token)).to_pylist()

    def _candidates(self, words: list[list[int]]) -> np.ndarray:
        """Places that include all those where the words start."""
        return np.flatnonzero(_among(self.part.ids, words[0]))


class IndexedPartSearch(PartSearch):
    """Goes straight to the places of the rarest word."""

    def __init__(self, part: "Part") -> None:
        super().__init__(part)
        self._by_spelling = as_numpy(pc.sort_indices(part.words))
        self._postings = Postings([part.ids], len(part.words))

    def _ids_of(self, token: str) -> list[int]:
        first, end = (
            bisect(self._by_spelling, token, key=lambda id_: self.part.words[id_].as_py())
            for bisect in (bisect_left, bisect_right)
        )
        return self._by_spelling[first:end].tolist()

    def _candidates(self, words: list[list[int]]) -> np.ndarray:
        places = [[self._postings[id_] for id_ in ids] for ids in words]
        rarest = int(np.argmin([sum(map(len, each)) for each in places]))
        starts = np.concatenate([np.empty(0, np.int64), *places[rarest]]) - rarest
        return starts[starts >= 0]


def _among(ids: np.ndarray, wanted: list[int]) -> np.ndarray:
    # For so few this kind is a plain comparison, several times faster than the default.
    return np.isin(ids, np.array(wanted, ids.dtype), kind="sort")

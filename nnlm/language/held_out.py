"""A run's held-out text as it was written, and the part of it that other runs have not seen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import kernel
from nnlm.arrays.spans import kept_lengths, spread
from nnlm.arrays.strings import string_buffers
from nnlm.corpus.holdout import SPLITS, TRAIN, holdout_share, sentence_splits
from nnlm.corpus.manifest import PartInfo, read_manifest
from nnlm.ids.special import TOKEN_SPACE
from nnlm.settings.corpus import InputSettings
from nnlm.store.layout import STAGES
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Tokenized
from nnlm.text.tokens import Tokens

ForEach = Callable[[Callable[[PartInfo], Any], Sequence[PartInfo]], Iterable[Any]]
"""`map`, or its like on a cluster."""

_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Corpus:
    """A run's text as `tokenize` left it, read a part at a time."""

    root: Location
    parts: list[PartInfo]
    holdout: float
    for_each: ForEach

    @classmethod
    def of(
        cls, output: Location, built: Built[Tokenized], settings: InputSettings, for_each: ForEach
    ) -> Self:
        share = holdout_share(settings, built.result.tokens)
        return cls(output / STAGES / Tokenized.stage, read_manifest(built), share, for_each)

    def held_out(self) -> dict[str, Tokens]:
        """By split, with a record for each passage."""
        parts = [info for info in self.parts if self.holdout or info.split != SPLITS[TRAIN]]
        found = list(self.for_each(partial(_held_out, self.root, self.holdout), parts))
        shares = {split: [part[split] for part in found if split in part] for split in SPLITS}
        return {split: Tokens.concatenate(each) for split, each in shares.items() if each}

    def has_trained_on(self, text: Tokens) -> np.ndarray:
        """For each sentence, whether training had its characters, however they were cut."""
        words = text.values.combine_chunks().dictionary_encode()
        keys = _sentence_keys(words.dictionary, words.indices.to_numpy(), text.sentence_offsets)
        parts = [info for info in self.parts if info.split == SPLITS[TRAIN]]
        found = self.for_each(partial(_in_training, self.root, self.holdout, keys), parts)
        return np.isin(keys, np.concatenate(list(found)))


def without_seen(text: Tokens, is_seen: np.ndarray) -> Tokens:
    """A passage goes whole if half of it was seen: the rest may differ only in where it was cut."""
    seen_tokens = spread(is_seen, text.sentence_offsets)
    offsets = text.record_token_offsets
    is_new = 2 * kept_lengths(seen_tokens, offsets) < np.diff(offsets)
    return text.keep(spread(is_new, offsets) & ~seen_tokens)


def _held_out(root: Location, holdout: float, info: PartInfo) -> dict[str, Tokens]:
    part, found = info.read(root), {}
    splits = sentence_splits(part, info, holdout)
    for split in np.setdiff1d(splits, [TRAIN]).tolist():
        text = part.as_sentences(np.arange(len(part.words)), info.doc_ids(), splits == split)
        passages = np.append(np.flatnonzero(text.opens), len(text))
        found[SPLITS[split]] = Tokens(part.words.take(text.ids), text.offsets.copy(), passages)
    return found


def _in_training(root: Location, holdout: float, keys: np.ndarray, info: PartInfo) -> np.ndarray:
    part = info.read(root)
    own = _sentence_keys(part.words, part.ids, part.sentence_offsets)
    return np.intersect1d(keys, own[sentence_splits(part, info, holdout) == TRAIN])


def _sentence_keys(words: pa.Array, ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    letters = pc.replace_substring(words, TOKEN_SPACE, "")
    return _join_polynomials(*string_buffers(letters), ids, offsets)


@kernel
def _join_polynomials(
    data: np.ndarray, word_offsets: np.ndarray, ids: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """A polynomial hash of a sentence's bytes follows from those of its words."""
    words = np.zeros((len(word_offsets) - 1, 2), np.uint64)
    for word in range(len(words)):
        value, power = np.uint64(0), np.uint64(1)
        for byte in data[word_offsets[word] : word_offsets[word + 1]]:
            value, power = value * _BASE + np.uint64(byte), power * _BASE
        words[word, 0], words[word, 1] = value, power
    keys = np.zeros(len(offsets) - 1, np.uint64)
    for sentence in range(len(keys)):
        for word in ids[offsets[sentence] : offsets[sentence + 1]]:
            keys[sentence] = keys[sentence] * words[word, 1] + words[word, 0]
    return keys

"""Finds a run of tokens in the tokenized text itself, which answers what no table holds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.corpus.parts import Part
from nnlm.ids.special import BOS, EOS, SPECIAL_TOKENS
from nnlm.store.tables import as_numpy


def occurrences(part: Part, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Where the words start among the part's tokens, and in which sentence.

    `<s>` may stand before them and `</s>` after them.
    """
    opens, closes = tokens[0] == SPECIAL_TOKENS[BOS], tokens[-1] == SPECIAL_TOKENS[EOS]
    words = pa.array(tokens[opens : len(tokens) - closes], part.words.type)
    numbers = as_numpy(pc.index_in(part.words, words).fill_null(-1))
    wanted = as_numpy(pc.index_in(words, words))
    starts = np.flatnonzero((numbers == wanted[0])[part.ids[: len(part.ids) - len(words) + 1]])
    for place, number in enumerate(wanted[1:], 1):
        starts = starts[numbers[part.ids.take(starts + place, mode="clip")] == number]
    sentences = np.searchsorted(part.sentence_offsets, starts, "right") - 1
    before = starts - part.sentence_offsets[sentences]
    after = part.sentence_offsets[sentences + 1] - starts - len(words)
    fits = (after >= 0) & (before * opens == 0) & (after * closes == 0)
    return starts[fits], sentences[fits]


def words_around(part: Part, tokens: Sequence[str], window: int) -> Counter[str]:
    """How often each word stands within `window` places of the tokens, in their sentence."""
    starts, sentences = occurrences(part, tokens)
    places = starts[:, None] + np.r_[-window:0, len(tokens) : len(tokens) + window]
    first, end = (part.sentence_offsets[sentences + n, None] for n in (0, 1))
    ids, counts = np.unique(
        part.ids[places[(places >= first) & (places < end)]], return_counts=True
    )
    return Counter(dict(zip(part.words.take(ids).to_pylist(), counts.tolist(), strict=True)))

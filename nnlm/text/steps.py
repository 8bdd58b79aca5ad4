"""The order in which the text kernels run, as one kernel, so that a short text costs one call."""

from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.text.characters import FORMAT, SPACE
from nnlm.text.segment import segment
from nnlm.text.sentences import mark_sentences
from nnlm.text.utf8 import TokenBuffers, collect_tokens
from nnlm.text.words import join_between_spaces, join_graphemes, join_words, seal_terms

PRETOKENIZED, NORMALIZED, SEGMENTED_BY_JIEBA, SPLIT_INTO_SENTENCES, WHOLE_LINKS = (
    1 << n for n in range(5)
)


class Steps(NamedTuple):
    """A table that no chosen step reads is empty."""

    chosen: int
    kinds: np.ndarray
    trie: np.ndarray
    hmm: np.ndarray
    terms: np.ndarray
    """The user's entries that jieba could not match."""


@kernel
def cut_chars(chars: np.ndarray, steps: Steps) -> TokenBuffers:
    chosen, kinds, trie, hmm, terms = steps
    marks = np.zeros(len(chars), np.uint8)
    if chosen & PRETOKENIZED:
        join_between_spaces(chars, marks, kinds)
    if chosen & NORMALIZED:
        join_graphemes(chars, marks, kinds)
    if chosen & SEGMENTED_BY_JIEBA:
        if chosen & NORMALIZED:
            join_words(chars, marks, kinds, chosen & WHOLE_LINKS != 0)
        if len(terms):
            seal_terms(chars, marks, kinds, terms)
        segment(chars, marks, kinds, trie, hmm, not chosen & NORMALIZED)
    if chosen & SPLIT_INTO_SENTENCES:
        mark_sentences(chars, marks, kinds)
    return collect_tokens(chars, marks, kinds, SPACE if chosen & PRETOKENIZED else SPACE | FORMAT)

"""Joins the tokens that spell a word learned from the corpus. It never cuts a token in two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import kernel
from nnlm.arrays.strings import string_buffers
from nnlm.ids.special import TOKEN_SPACE
from nnlm.store.tables import as_numpy
from nnlm.text.characters import RECORD_END
from nnlm.text.tokens import Tokens
from nnlm.text.trie import MISSING, PREFIX, ROOT, build_trie, child
from nnlm.text.utf8 import decode

_SPACE = ord(TOKEN_SPACE)


class LearnedWords:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = pa.array(words, pa.large_string())
        unspaced = [word.replace(TOKEN_SPACE, "") for word in words]
        self._trie = build_trie(unspaced, np.arange(len(words), dtype=float))

    def join(self, tokens: Tokens) -> Tokens:
        """Of values in one array, either strings or dictionary-encoded. They stay of their kind."""
        values, is_encoded = tokens.values, isinstance(tokens.values, pa.DictionaryArray)
        words = values.dictionary if is_encoded else values
        ids = as_numpy(values.indices) if is_encoded else np.arange(len(words))
        chars = decode(*string_buffers(words))
        starts = np.append(0, np.flatnonzero(chars == RECORD_END) + 1)[: len(words)]
        ids, offsets = _join_longest(
            self._trie, chars, starts, ids.astype(np.int32), tokens.sentence_offsets.copy()
        )
        words = pa.concat_arrays([words, self.words])
        values = (words.dictionary_encode() if is_encoded else words).take(ids)
        return replace(tokens, values=values, sentence_offsets=offsets)


@kernel
def _join_longest(
    trie: np.ndarray, chars: np.ndarray, starts: np.ndarray, ids: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In place, from the left. Learned words get the ids after those of `starts`."""
    size = token = 0
    for sentence in range(1, len(offsets)):
        while token < offsets[sentence]:
            word, node, end, after = np.int64(ids[token]), ROOT, token, token + 1
            while end < offsets[sentence] and node != MISSING:
                at = starts[ids[end]]
                while chars[at] != RECORD_END and node != MISSING:
                    node, at = node if chars[at] == _SPACE else child(trie, node, chars[at]), at + 1
                end += 1
                if end > token + 1 and node != MISSING and trie[node].weight != PREFIX:
                    word, after = len(starts) + np.int64(trie[node].weight), end
            ids[size], size, token = word, size + 1, after
        offsets[sentence] = size
    return ids[:size], offsets

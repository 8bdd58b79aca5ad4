"""The last step of cutting for a decoder: each token becomes words that it can hear."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from nnlm.arrays.spans import offsets_of
from nnlm.ids.special import MAX_TOKEN_BYTES, SPECIAL_TOKENS, TOKEN_SPACE, UNK
from nnlm.store.tables import as_numpy
from nnlm.text.tokens import Tokens

_SAID = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:'\p{L}[\p{L}\p{M}]*)*")
_REMEMBERED = 1 << 18


class Respeller:
    def __init__(self, spellings: Mapping[str, str], *, is_speech: bool) -> None:
        """`spellings` leads from each way to write a word of the lexicon, if any, to that word."""
        self._spellings, self._is_speech = spellings, is_speech
        self._any_case = {key.lower(): word for key, word in reversed(list(spellings.items()))}
        self._longest = max(map(len, self._any_case), default=0)
        self._words_of = lru_cache(_REMEMBERED)(self._respell)

    def __call__(self, tokens: Tokens) -> Tokens:
        """Dictionary-encoded tokens stay so. A sentence that is left with no word goes."""
        is_encoded = pa.types.is_dictionary(tokens.values.type)
        encoded = tokens.values if is_encoded else tokens.values.dictionary_encode()
        respelled = list(map(self._words_of, encoded.dictionary.to_pylist()))
        lists = pa.array(respelled, pa.large_list(pa.large_string()))
        words = lists.values.dictionary_encode()
        ids = pa.LargeListArray.from_arrays(lists.offsets, words.indices).take(encoded.indices)
        values = pa.DictionaryArray.from_arrays(ids.values, words.dictionary)
        starts = offsets_of(as_numpy(pc.list_value_length(ids)))[tokens.sentence_offsets]
        return tokens.with_values(
            values if is_encoded else values.dictionary_decode(), np.diff(starts)
        )

    def _respell(self, token: str) -> list[str]:
        if word := self._find(token):
            return [word]
        if token == SPECIAL_TOKENS[UNK] or len(token) > MAX_TOKEN_BYTES:
            return [token]
        pieces = _SAID.findall(token) if self._is_speech else token.split(TOKEN_SPACE)
        if not self._spellings:
            return pieces
        return [word for piece in pieces for word in self._fewest_words(piece) or [piece] if word]

    def _find(self, text: str) -> str | None:
        return self._spellings.get(text) or self._any_case.get(text.lower())

    def _fewest_words(self, text: str) -> list[str] | None:
        """None if the lexicon cannot make up a word of letters. Han stands alone where it must."""
        best: dict[int, tuple[int, int, str]] = {len(text): (0, 0, "")}
        for start in reversed(range(len(text))):
            ends = range(min(start + self._longest, len(text)), start, -1)
            found = [(end, self._find(text[start:end])) for end in ends if end in best]
            found += [(start + 1, text[start])] * (start + 1 in best and _is_han(text[start]))
            if steps := [(best[end][0] + 1, -end, word) for end, word in found if word]:
                best[start] = min(steps, key=lambda step: step[:2])
        if 0 not in best:
            return None
        words, start = list[str](), 0
        while start < len(text):
            words, start = [*words, best[start][2]], -best[start][1]
        return words


def _is_han(char: str) -> bool:
    return bool(regex.match(r"\p{Han}", char))

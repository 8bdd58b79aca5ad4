"""Whether a text's words stand in an order that Chinese or English allows, with no model.

A narrow or foreign model cannot tell a sentence from its shuffled words. The kinds of the words
still can: a preposition ends no clause, and one mark seldom follows another. The evidence is a log
likelihood ratio in bits, against the same words in any order.
"""

from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import inline, kernel
from nnlm.arrays.hash_table import find, hash_table, word_key, word_keys
from nnlm.arrays.strings import string_buffers
from nnlm.filtering import word_kinds as kinds
from nnlm.filtering.word_kinds import CAPITAL, EDGE, HAN, LATIN, NUMBER, SIGN
from nnlm.store.cache import cached_array
from nnlm.text.lexicon import dictionary_words
from nnlm.text.tokens import Tokens

LAYOUT_VERSION = 1
WORD = np.dtype([("key", np.uint64), ("in_chinese", np.uint8), ("in_english", np.uint8)])
# Rarer words are mostly nouns and names, as unknown ones are.
_LEAST_COUNT = 30
_FIRST_HAN_BYTE, _LAST_HAN_BYTE = "一".encode()[0], "鿕".encode()[0]
_ED, _ING, _LY, _S = (kinds.ENGLISH_ENDINGS + n for n in range(4))


class Grammar(NamedTuple):
    words: np.ndarray
    chinese: np.ndarray
    english: np.ndarray


def order_evidence(tokens: Tokens, chosen: np.ndarray) -> np.ndarray:
    """For each text where `chosen` is true, and NaN for the others and for other scripts."""
    data, offsets = string_buffers(tokens.values)
    return _weigh(known_grammar(), data, offsets, tokens.record_token_offsets, chosen)


@cache
def known_grammar() -> Grammar:
    inputs = [LAYOUT_VERSION, version("jieba"), kinds.MARKS, kinds.CHINESE, kinds.ENGLISH]
    tables = map(kinds.evidence_table, (kinds.CHINESE_PAIRS, kinds.ENGLISH_PAIRS))
    return Grammar(cached_array("grammar", inputs, _word_table), *tables)


def _word_table() -> np.ndarray:
    listed = dictionary_words(("token", "count", "tag"))
    listed = listed.filter(pc.greater_equal(listed["count"], _LEAST_COUNT)).to_pydict()
    chinese = kinds.numbered(kinds.CHINESE, kinds.FIRST_OWN)
    tags = (chinese.get(tag) or chinese.get(tag[0], HAN) for tag in listed["tag"])
    words = {word: (tag, HAN) for word, tag in zip(listed["token"], tags, strict=True)}
    words |= {word: (kind, HAN) for word, kind in chinese.items() if not word.isascii()}
    english = kinds.numbered(kinds.ENGLISH, kinds.FIRST_OWN)
    words |= {word: (LATIN, kind) for word, kind in english.items()}
    words |= {word.title(): (LATIN, kinds.OPENER) for word in english if word != "i"}
    words |= {word: (kind, kind) for word, kind in kinds.numbered(kinds.MARKS, SIGN + 1).items()}
    keys = word_keys(*string_buffers(pa.array(words, pa.large_string())))
    return hash_table(WORD, keys, *np.transpose(list(words.values())))


@kernel
def _weigh(
    grammar: Grammar, data: np.ndarray, offsets: np.ndarray, starts: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    evidence = np.full(len(chosen), np.nan)
    for text in np.flatnonzero(chosen):
        chinese = english = 0.0
        before, han_lead = (EDGE, EDGE), 0
        for token in range(starts[text], starts[text + 1]):
            this = kinds_of(grammar.words, data, offsets[token], offsets[token + 1])
            chinese += grammar.chinese[before[0], this[0]]
            english += grammar.english[before[1], this[1]]
            before, han_lead = this, han_lead + 2 * (this[1] == HAN) - (this[0] == LATIN)
        chinese += grammar.chinese[before[0], EDGE]
        english += grammar.english[before[1], EDGE]
        if han_lead:
            evidence[text] = chinese if han_lead > 0 else english
    return evidence


@inline
def kinds_of(words: np.ndarray, data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """In Chinese text and in English text. A word that is not listed goes by its letters."""
    slot, first = words[find(words, word_key(data, start, end))], data[start]
    if slot.key:
        return slot.in_chinese + 0, slot.in_english + 0  # As wide, signed numbers.
    if _FIRST_HAN_BYTE <= first <= _LAST_HAN_BYTE:
        return HAN, HAN
    if ord("A") <= first <= ord("Z"):
        return LATIN, CAPITAL
    if ord("a") <= first <= ord("z"):
        return LATIN, _by_ending(data[end - 2], data[end - 1]) if end - start > 3 else LATIN
    return (NUMBER, NUMBER) if ord("0") <= first <= ord("9") else (SIGN, SIGN)


@inline
def _by_ending(second_last: int, last: int) -> int:
    if last == ord("s"):
        return _S
    if second_last == ord("e") and last == ord("d"):
        return _ED
    if second_last == ord("n") and last == ord("g"):
        return _ING
    return _LY if second_last == ord("l") and last == ord("y") else LATIN

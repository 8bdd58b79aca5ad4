"""What a text's characters show with no model: whether they are intact, and in a language's order.

A model finds another genre or script as unlikely as junk, so this is what keeps such text. Each
pair of Han characters is weighed by jieba's dictionary, and each pair of Latin letters by a table.
The evidence is a log likelihood ratio in bits, which is negative where chance explains more.
"""

import re
import unicodedata
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import choose, inline, kernel
from nnlm.arrays.strings import string_buffers
from nnlm.store.cache import cached_arrays
from nnlm.store.tables import as_numpy
from nnlm.text.characters import FIRST_HAN, LAST_HAN, RECORD_END, code_points_of
from nnlm.text.lexicon import dictionary_words
from nnlm.text.tokenizer import simplifier
from nnlm.text.utf8 import decode

LAYOUT_VERSION = 3
BLANK, BAR, PAUSE, SIGN, DIGIT, DAMAGE, OTHER_LETTER, LOWER, UPPER, HAN = range(10)
_MEMBERS = {
    BLANK: r"\p{Z}\p{Cf}\t-\r",
    BAR: r"|｜/>»·_",
    PAUSE: "，。、；：！？．",
    DIGIT: r"\p{Nd}",
    DAMAGE: r"\ufffd\p{Co}\x01-\x08\x0e-\x1f\x7f-\x9f",
    OTHER_LETTER: r"\p{L}\p{M}",
    HAN: r"\p{Han}",
}
# `as_byte` is the character's place in Windows-1252, as which UTF-8 and GBK are often misread.
CHARACTER = np.dtype([("kind", np.uint8), ("as_byte", np.uint8), ("symbol", np.uint16)])
# A pair's slot holds a byte of its hash and its evidence in steps, so that all fit in the cache.
PAIR_BITS, PAIR_STEP = 21, np.float32(1 / 8)

# The cost of each letter after another in half bits, from `a` for 0 to `z` for 25. The first row
# and column are a word's edge. It was counted on English, six other languages and pinyin.
_LATIN_COSTS = """
    zgjjikklkinnkkkijpkigmnjpnm goljkromrkrnhkfnmuhhgmmprnp lgnpsewtuhnyhrrhwzilphwyzhw
    igzlvgzzfhqlkvwfxvkphkzzzom divtpewqtgvuprqjtymlrkrrzoq dkqkilnnslsqjlgqnrghkpnpnpr
    diuwthjrxgzxlwvfwzipkjzzzsy ditvqfxniizwlqkjuzimnixxznx gguvvcxzygzzprpixzmrlkzszoz
    hinhkimlwspojkehorkhholvszo iguvmfqqzevmqslgrzuktgquzxp fgppufuqngwolrjhrzkijjvrzos
    fgpqkfopvgzqhpqiqztkkkpuziw gfktuewuygzvtkpgizvlskxwznz eiukghogtivpqrnjuvtjhmpuynr
    gqnlkphmrouojifmkxgjkimkrrq jgwqrftsjizuhqsfjzfmkjwyzqu mpzzzvyzzezzpzyuzzzwubzpzzz
    fhpmkfqmrhznnllhqxmjjloqzlo dkskuhsujixpnosjlttjgkvrzor fivrwgvvegztosuhuzjkmkvozls
    gjljlioktjrqijglkzgghusrrvp lfxwwcyzzfzzswxhwzqryqtzzrz hewtrfwygfzroxkhszlmqozyzku
    ghrkujswodzxqrzmgyyvgkvwqnx bkqlojrqxjqqmlmklzojmmzoyxs jfpppfurgfwqqnjjrurroixlzim
"""
# The share of pairs that real text may have by chance: names, verse, codes and other languages.
HAN_CHANCE, LATIN_CHANCE = 0.4, 0.15
# Random characters are drawn from about this many, and no character counts as rarer than that.
RANDOM_HAN, RAREST_HAN = 7000, 1e-6
# For a letter beside a digit, a capital inside a word, or a letter of another alphabet.
ODD_NEIGHBOUR = -1.5
_PARTICLES, _EMPHATIC = tuple(map(ord, "的了们吗呢吧")), tuple(map(ord, "。．！？"))
_DIVIDERS = tuple(map(ord, "|｜»>"))
_WIDE = re.compile("[\u3000-\uffff]")
_RARE = LAST_HAN - FIRST_HAN + 1


class Letters(NamedTuple):
    characters: np.ndarray
    """A packed `CHARACTER` by code point. Traditional and simplified forms share a symbol."""
    han: np.ndarray
    """By symbol: the evidence of a pair that starts with it and is in no word, and its own."""
    han_pairs: np.ndarray
    """A hash table of the pairs within words."""
    latin_order: np.ndarray
    latin_commonness: np.ndarray


class Counts(NamedTuple):
    """For each text. All but the last two are numbers of characters."""

    visible: np.ndarray
    worded: np.ndarray
    weighed: np.ndarray
    broken: np.ndarray
    listed: np.ndarray
    """Spaces and bars between Han characters, as in a menu or a list of keywords."""
    dividers: np.ndarray
    """Marks that stand between the links of a menu, and hardly ever in prose."""
    misplaced: np.ndarray
    """Marks and particles where a clause should start, as in shuffled words."""
    order: np.ndarray
    """The evidence against the same letters in any order."""
    commonness: np.ndarray
    """The evidence against letters that are drawn evenly from their alphabet."""


def count_letters(chars: np.ndarray, texts: int) -> Counts:
    return Counts(*_weigh(_known_letters(), chars, texts).T)


@cache
def _known_letters() -> Letters:
    inputs = [LAYOUT_VERSION, *map(version, ("jieba", "opencc", "regex")), HAN_CHANCE, RAREST_HAN]
    types = list(map(np.dtype, (np.int32, np.float32, np.uint16)))
    characters, han, pairs = cached_arrays("letters", inputs, _make_tables, types)
    return Letters(characters, han.reshape(-1, 2), pairs, *_latin_tables())


def _make_tables() -> list[np.ndarray]:
    characters = _characters()
    return [characters, *_han_tables(characters)]


def _characters() -> np.ndarray:
    table = np.zeros(RECORD_END + 1, CHARACTER)
    table["kind"][1:RECORD_END] = SIGN
    for kind, members in _MEMBERS.items():
        table["kind"][:-1][code_points_of(members)] = kind
    for char in map(chr, np.flatnonzero(code_points_of(r"\p{Latin}"))):
        base = unicodedata.normalize("NFKD", char)[0]
        if base.isascii() and base.isalpha():
            table[ord(char)] = UPPER if base.isupper() else LOWER, 0, ord(base) % 32
    table["symbol"][table["kind"] == HAN] = _RARE
    han = "\n".join(map(chr, range(FIRST_HAN, LAST_HAN + 1)))
    own = np.arange(_RARE)
    simplified = np.array([ord(line[0]) for line in simplifier().convert(han).split()]) - FIRST_HAN
    table["symbol"][own + FIRST_HAN] = np.where(np.isin(simplified, own), simplified, own)
    for byte in range(0x80, 0x100):
        for char in chr(byte) + bytes([byte]).decode("cp1252", "ignore"):
            table["as_byte"][ord(char)] = byte
    return table


def _han_tables(characters: np.ndarray) -> list[np.ndarray]:
    """Of text whose words are drawn one by one from the dictionary."""
    words = dictionary_words()
    chars = decode(*string_buffers(words["token"].combine_chunks()))
    counts = np.append(as_numpy(words["count"]), np.zeros(len(chars)))
    weights = counts[np.cumsum(chars == RECORD_END)]
    is_han, symbols = characters["kind"][chars] == HAN, characters["symbol"][chars].astype(np.int64)
    totals = np.bincount(symbols[is_han], weights[is_han], _RARE + 1) + 1
    shares = np.maximum(totals / totals.sum(), RAREST_HAN)

    starts = np.flatnonzero(is_han[:-1] & is_han[1:])
    pairs, places = np.unique(symbols[starts] << 16 | symbols[starts + 1], return_inverse=True)
    together, first, second = np.bincount(places, weights[starts]), pairs >> 16, pairs & 0xFFFF
    ends_word = 1 - np.bincount(first, together, len(totals)) / totals
    ratios = ends_word[first] + together / totals[first] / shares[second]

    han = np.stack([_evidence(ends_word, HAN_CHANCE), np.log2(shares * RANDOM_HAN)], axis=1)
    steps = np.minimum(np.rint(_evidence(ratios, HAN_CHANCE) / PAIR_STEP), 127).astype(np.int64)
    rarest_first = np.argsort(together, kind="stable")
    return [han.astype(np.float32).ravel(), _pair_table(pairs[rarest_first], steps[rarest_first])]


def _latin_tables() -> list[np.ndarray]:
    costs = np.array([list(row.encode()) for row in _LATIN_COSTS.split()]) - ord("a")
    following = 0.5 ** (costs / 2)
    following /= following.sum(axis=1, keepdims=True)
    shares = np.linalg.matrix_power(following, 32)[0]
    order = _evidence(following / shares, LATIN_CHANCE)
    order[0, 0] = 0
    return [order, np.append(0, _evidence(shares[1:] / (1 - shares[0]) * 26, LATIN_CHANCE))]


def _evidence(ratios: np.ndarray, chance: float) -> np.ndarray:
    return np.log2(chance + (1 - chance) * ratios)


@inline
def _hash_pair(pair: int) -> np.uint64:
    return np.uint64(pair) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(35)


@inline
def _check_of(hashed: np.uint64) -> np.int64:
    return np.int64(hashed >> np.uint64(PAIR_BITS)) | 1


@kernel
def _pair_table(pairs: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Of two pairs that share a slot, the later one stays."""
    slots = np.zeros(1 << PAIR_BITS, np.uint16)
    for at, pair in enumerate(pairs):
        hashed = _hash_pair(pair)
        slots[hashed & np.uint64(len(slots) - 1)] = _check_of(hashed) << 8 | steps[at] & 0xFF
    return slots


@kernel
def _weigh(letters: Letters, chars: np.ndarray, texts: int) -> np.ndarray:
    """A row for each text, with the fields of `Counts`. `chars` is as `decode` gives it."""
    characters, han, pairs, latin_order, latin_commonness = letters
    counts, at, mask = np.zeros((texts, 9)), 0, np.uint64(len(pairs) - 1)
    for text in range(texts):
        visible = worded = weighed = broken = listed = dividers = misplaced = 0
        kind_before = symbol_before = byte_before = letter_before = 0
        order = commonness = 0.0
        while chars[at] != RECORD_END:
            this = characters[np.uint64(chars[at])]
            kind, symbol, byte, letter = this & 0xFF, this >> 16, this >> 8 & 0xFF, 0
            if kind == HAN:
                commonness += han[np.uint64(symbol), 1]
                if kind_before == HAN:
                    hashed = _hash_pair(symbol_before << 16 | symbol)
                    slot = pairs[hashed & mask]
                    is_in_word = slot >> 8 == _check_of(hashed)
                    apart = han[np.uint64(symbol_before), 0]
                    order += choose(is_in_word, np.int8(slot & 0xFF) * PAIR_STEP, apart)
            elif kind >= LOWER:
                letter, commonness = symbol, commonness + latin_commonness[symbol]
                is_odd = kind_before == DIGIT or (kind == UPPER and kind_before == LOWER)
                order += ODD_NEIGHBOUR * is_odd
            elif kind == OTHER_LETTER and kind_before == OTHER_LETTER:
                broken += _are_unrelated(chars[at - 1], chars[at])
            elif kind <= BAR:
                is_between = characters[chars[at + 1]] & 0xFF in (BAR, PAUSE, HAN)
                listed += is_between and kind_before in (PAUSE, HAN)
                dividers += chars[at] in _DIVIDERS and kind_before != BAR
            if kind_before == PAUSE or not visible:
                misplaced += _opens_no_clause(chars[at], kind, chars[at - 1])
            if letter or letter_before:
                order += latin_order[letter_before, letter]
            if byte:
                broken += 2 * _is_misread(byte_before, byte, characters[chars[at + 1]] >> 8 & 0xFF)
            visible, broken = visible + (kind != BLANK), broken + (kind == DAMAGE)
            worded, weighed = worded + (kind >= OTHER_LETTER), weighed + (kind >= LOWER)
            kind_before, symbol_before, byte_before, letter_before = kind, symbol, byte, letter
            at += 1
        found = visible, worded, weighed, broken, listed, dividers, misplaced
        for column, count in enumerate(found):
            counts[text, column] = count
        counts[text, -2], counts[text, -1], at = order, commonness, at + 1
    return counts


@inline
def _opens_no_clause(char: int, kind: int, before: int) -> bool:
    is_emphasis = char in _EMPHATIC and before in _EMPHATIC
    return char in _PARTICLES or (kind == PAUSE and not is_emphasis)


@inline
def _is_misread(first: int, second: int, third: int) -> bool:
    """Three bytes of Chinese in a row, or the two of a Western letter in UTF-8."""
    return (first >= 0xC0 and third != 0) or (0xC2 <= first <= 0xC3 and second < 0xC0)


@inline
def _are_unrelated(first: int, second: int) -> bool:
    """Letters of one alphabet lie close together, but for Hangul's and for accents."""
    are_hangul = 0xAC00 <= min(first, second) <= max(first, second) <= 0xD7A3
    return abs(first - second) > 0x100 and not are_hangul and min(first, second) >= 0x370


def is_misread_chinese(text: str) -> bool:
    """Whether it is UTF-8 that was read as GBK or Big5, where that made other Han characters."""
    for encoding in ("gb18030", "cp950"):
        data = text.encode(encoding, "ignore")
        wide = len(data) - len(data.decode("ascii", "ignore"))
        if 3 * len(_WIDE.findall(data.decode(errors="ignore"))) > 0.7 * wide > 3:
            return True
    return False

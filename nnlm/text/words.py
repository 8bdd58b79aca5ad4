"""Join what must stay whole before any dictionary is asked: words, numbers, emoji, user terms."""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.abbreviations import ends_abbreviation
from nnlm.text.characters import (
    ALPHANUMERIC,
    DIGIT,
    EMOJI,
    EXTENDS,
    FLAG,
    FORMAT,
    HAN_DIGIT,
    HIRAGANA,
    JOINED,
    KATAKANA,
    LETTER,
    LINE_END,
    LOWER,
    PADDING,
    SEALED,
    SPACE,
    SPACE_IN_TOKEN,
    UPPER,
)
from nnlm.text.links import may_be_in_link, seal_link
from nnlm.text.trie import MISSING, PREFIX, child, first

DOT, COMMA, COLON, PERCENT, HYPHEN, APOSTROPHE, AMPERSAND, UNDERSCORE = map(ord, ".,:%-'&_")
ZERO, CIRCLE, NON_JOINER, JOINER, BLANK = map(ord, "〇○\u200c\u200d ")
KANA = HIRAGANA | KATAKANA
# The symbols that may stand in a word or start a link, as bits counted from the blank.
_SYMBOLS = np.uint64(sum(1 << ord(symbol) - BLANK for symbol in ".,:%-'&_@/")).view(np.int64)


@kernel
def join_between_spaces(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray) -> None:
    before = SPACE
    for i in range(len(chars)):
        kind = kinds[chars[i]]
        marks[i] = JOINED * ((before | kind) & SPACE == 0)
        before = kind


@kernel
def join_graphemes(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray) -> None:
    """Join what shows as one character: accents, flags and composed emoji."""
    for i in range(len(chars) - PADDING):
        kind = kinds[chars[i]]
        if not kind & (EXTENDS | FLAG | FORMAT):
            continue
        before, after = kinds[chars[i - 1]], kinds[chars[i + 1]]
        if before & SPACE or (before & FORMAT and not marks[i - 1] & JOINED):
            continue
        if kind & EXTENDS or (kind & before & FLAG and not marks[i - 1] & JOINED):
            marks[i] |= JOINED
        elif chars[i] in (JOINER, NON_JOINER) and (
            (before & (EMOJI | EXTENDS) and after & EMOJI)
            or (before & (LETTER | EXTENDS) and after & LETTER)
        ):
            marks[i] |= JOINED
            marks[i + 1] |= JOINED


@kernel
def join_words(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, links: bool) -> None:
    """Join words of scripts other than Han, numbers and, if asked, links."""
    in_word = False
    for i in range(len(chars) - PADDING):
        char = chars[i]
        kind = kinds[char]
        if _needs_context(char, kind):
            is_done = links and _is_at_link(chars, marks, kinds, i)
            in_word = not is_done and _join_by_context(chars, marks, kinds, i, in_word)
        else:  # Without a branch at each word's end, which no predictor could learn.
            is_alphanumeric = kind & ALPHANUMERIC != 0
            marks[i] |= JOINED * (in_word & is_alphanumeric)
            in_word = is_alphanumeric


@inline
def _needs_context(char: int, kind: int) -> bool:
    is_symbol = (char >= BLANK) & (char < BLANK + 64) & (_SYMBOLS >> (char - BLANK & 63) & 1 != 0)
    return is_symbol | (kind & (EXTENDS | KANA) != 0) | (char == ZERO) | (char == CIRCLE)


@inline
def _is_at_link(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, at: int) -> bool:
    """Whether this symbol is in a link, or follows one and so must not join it."""
    if may_be_in_link(chars, at) and not marks[at] & SEALED and seal_link(chars, marks, kinds, at):
        return True
    return chars[at] < 128 and marks[at - 1] & SEALED != 0


@inline
def _join_by_context(
    chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, at: int, in_word: bool
) -> bool:
    """Returns whether a word goes on."""
    char, kind, before = chars[at], kinds[chars[at]], kinds[chars[at - 1]]
    if in_word and (kind & EXTENDS or _binds(chars, kinds, at)):
        marks[at] |= JOINED
        return True
    if char in (ZERO, CIRCLE) and not marks[at] & SEALED:
        _seal_han_number(chars, marks, kinds, at)
    elif (
        kind & before & KANA
        or (char == PERCENT and before & DIGIT)
        or (char in (DOT, HYPHEN) and char == chars[at - 1])
        or (char == DOT and chars[at + 1] != DOT and ends_abbreviation(chars, kinds, at))
    ):
        marks[at] |= JOINED
    return False


@inline
def _binds(chars: np.ndarray, kinds: np.ndarray, at: int) -> bool:
    """Whether this symbol stands inside a word: 3.5, 1,000, 8:30, don't, GPT-4, a.out, U.S."""
    char, before, after = chars[at], kinds[chars[at - 1]], kinds[chars[at + 1]]
    if char >= 128 or not after & ALPHANUMERIC:
        return False
    if before & after & DIGIT:
        if char != COMMA:
            return char in (DOT, COLON, UNDERSCORE)
        group = kinds[chars[at + 2]] & kinds[chars[at + 3]] & ~kinds[chars[at + 4]]
        return bool(group & DIGIT)
    if char == DOT:
        if after & UPPER:
            return bool(before & LETTER and not kinds[chars[at + 2]] & ALPHANUMERIC)
        return bool(after & LOWER)
    if char in (APOSTROPHE, AMPERSAND):
        return bool(after & LETTER)
    return char in (HYPHEN, UNDERSCORE)


@inline
def _seal_han_number(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, zero: int) -> None:
    """The digits around a zero, as in 二〇二六."""
    start, end = zero, zero + 1
    while kinds[chars[start - 1]] & HAN_DIGIT:
        start -= 1
    if start == zero and chars[zero] == CIRCLE:  # A bullet, not a digit.
        return
    while kinds[chars[end]] & HAN_DIGIT:
        end += 1
    for inside in range(start, end):
        marks[inside] |= SEALED | JOINED * (inside > start)


@kernel
def seal_terms(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, terms: np.ndarray) -> None:
    """Make one token of each leftmost, longest match of a term that cuts no word in two."""
    i = 0
    while i < len(chars) - PADDING:
        node = MISSING if marks[i] & JOINED or kinds[chars[i]] & SPACE else first(terms, chars[i])
        end, match_end = i + 1, i
        while node != MISSING:
            if terms[node].weight != PREFIX and not marks[end] & JOINED:
                match_end = end
            if kinds[chars[end]] & LINE_END:
                break
            node = child(terms, node, BLANK if kinds[chars[end]] & SPACE else chars[end])
            end += 1
        for inside in range(i, match_end):
            marks[inside] |= SEALED | (JOINED if inside > i else 0)
            if kinds[chars[inside]] & SPACE:
                chars[inside] = SPACE_IN_TOKEN
        i = max(match_end, i + 1)

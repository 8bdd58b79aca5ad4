"""Where Chinese and English sentences end."""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.abbreviations import after_spaces, sentence_goes_on
from nnlm.text.characters import (
    CLOSER,
    DIGIT,
    JOINED,
    LINE_END,
    LOWER,
    OPENS_SENTENCE,
    PADDING,
    PAUSE,
    SEALED,
    SPACE,
    STOP,
    is_han,
)

DOT, QUOTE, HAN_STOP, TITLE_OPENER, TITLE_CLOSER = map(ord, '."。《》')
LONGEST_TITLE = 30


@kernel
def mark_sentences(chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray) -> None:
    """Open a sentence after each run of stops and the quotes and brackets that close with it."""
    quoting = False  # A straight quote both opens and closes, so it has to be counted.
    i = 0
    while i < len(chars) - PADDING:
        kind, end = kinds[chars[i]], i + 1
        if kind & LINE_END:
            quoting = False
        elif chars[i] == QUOTE:
            quoting = not quoting
        elif kind & STOP and not marks[i] & SEALED:
            end = i
            while kinds[chars[end]] & (STOP | CLOSER):
                if chars[end] == QUOTE:
                    if not quoting and not kinds[chars[end + 1]] & SPACE:
                        break
                    quoting = False
                end += 1
                closer = after_spaces(chars, kinds, end)
                if chars[closer] >= 128 and kinds[chars[closer]] & CLOSER:
                    end = closer
            if not marks[end] & JOINED and _ends_sentence(chars, kinds, i, end):
                marks[end] |= OPENS_SENTENCE
        i = end


@inline
def _ends_sentence(chars: np.ndarray, kinds: np.ndarray, stop: int, end: int) -> bool:
    if kinds[chars[end]] & PAUSE or (chars[stop] != HAN_STOP and _is_in_title(chars, kinds, end)):
        return False
    if chars[stop] >= 128 or (chars[end - 1] >= 128 and is_han(chars[end])):
        return True
    spaced = kinds[chars[end]] & SPACE != 0
    if (
        spaced
        and kinds[chars[after_spaces(chars, kinds, end)]] & LOWER
        and (end - stop > 1 or chars[stop] != DOT)
    ):
        return False  # "Why?" he asked.
    if chars[stop] != DOT:
        return spaced or is_han(chars[end]) or is_han(chars[stop - 1])
    if not spaced:
        return is_han(chars[stop - 1]) and is_han(chars[end]) and end - stop == 1
    return not _numbers_an_item(chars, kinds, stop) and not sentence_goes_on(chars, kinds, stop)


@inline
def _is_in_title(chars: np.ndarray, kinds: np.ndarray, start: int) -> bool:
    """As in 《你好！李焕英》."""
    for at in range(start, start + LONGEST_TITLE):
        if chars[at] in (TITLE_OPENER, TITLE_CLOSER, HAN_STOP) or kinds[chars[at]] & LINE_END:
            return bool(chars[at] == TITLE_CLOSER)
    return False


@inline
def _numbers_an_item(chars: np.ndarray, kinds: np.ndarray, dot: int) -> bool:
    """As in "1. First" at the start of a line or after a Chinese stop or colon."""
    start = dot
    while dot - start < 2 and kinds[chars[start - 1]] & DIGIT:
        start -= 1
    before = chars[start - 1]
    opening = kinds[before] & LINE_END or (before >= 128 and kinds[before] & (STOP | PAUSE))
    return start < dot and bool(opening)

"""Whether a full stop belongs to the English word before it, and if so, still ends a sentence."""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.characters import ALPHANUMERIC, DIGIT, LETTER, LINE_END, LOWER, SPACE, UPPER

DOT, CAPITAL_I = map(ord, ".I")
_LONGEST = 7  # So many letters fit into one integer.


def _packed(words: str) -> np.ndarray:
    return np.array([int.from_bytes(word.encode(), "little") for word in words.split()])


_BEFORE_NAMES = _packed(
    "Dr Mr Mrs Ms Prof St Mt Ft Gen Col Lt Maj Capt Sgt Adm Gov Sen Rep Rev Hon Pres Messrs "
    "vs v cf viz Ph.D Jr Sr"
)
_AFTER_NAMES = _packed("etc al Inc Ltd Co Corp Bros Ave Blvd Dept approx")
# These are plain words or letters as well.
_BEFORE_NUMBERS = _packed(
    "No Nos Vol vol Fig fig pp p c ca Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)
_OPENING_WORDS = _packed(
    "The A An I He She It We They You This That These Those There Then Now His Her Its Their Our "
    "My In On At As By For From With But And So If When While After Before However What Why How"
)


@kernel
def ends_abbreviation(chars: np.ndarray, kinds: np.ndarray, dot: int) -> bool:
    start, word = _word_before(chars, kinds, dot)
    if not word:
        return False
    following = after_spaces(chars, kinds, dot + 1)
    if dot - start >= 3 and chars[dot - 2] == DOT and kinds[chars[dot - 3]] & LETTER:
        return True  # U.S., e.g., a.m.
    if dot - start == 1 and kinds[word] & UPPER and word != CAPITAL_I:  # An initial, or Plan B.
        return bool(kinds[chars[following]] & LETTER) and not _opens(chars, kinds, following)
    if _holds(_BEFORE_NAMES, word) or _holds(_AFTER_NAMES, word):
        return True
    return _holds(_BEFORE_NUMBERS, word) and bool(kinds[chars[following]] & (LOWER | DIGIT))


@kernel
def sentence_goes_on(chars: np.ndarray, kinds: np.ndarray, dot: int) -> bool:
    """As in "the U.S. Army", but not in "the U.S. He left"."""
    following = after_spaces(chars, kinds, dot + 1)
    if not ends_abbreviation(chars, kinds, dot) or _opens(chars, kinds, following):
        return False
    _, word = _word_before(chars, kinds, dot)
    return not (_holds(_AFTER_NAMES, word) and kinds[chars[following]] & UPPER)


@inline
def _word_before(chars: np.ndarray, kinds: np.ndarray, dot: int) -> tuple[int, int]:
    """The start of a short word of ASCII letters and dots, and the word packed, or else 0."""
    start, word = dot, 0
    while chars[start - 1] < 128 and (kinds[chars[start - 1]] & LETTER or chars[start - 1] == DOT):
        if dot - start == _LONGEST:
            return start, 0
        start -= 1
        word = word << 8 | chars[start]
    is_whole = kinds[chars[dot - 1]] & LETTER and not kinds[chars[start - 1]] & ALPHANUMERIC
    return start, word if is_whole else 0


@inline
def _opens(chars: np.ndarray, kinds: np.ndarray, start: int) -> bool:
    """Whether a word starts here that has a capital only at the start of a sentence."""
    end, word = start, 0
    while end - start < _LONGEST and chars[end] < 128 and kinds[chars[end]] & LETTER:
        word |= chars[end] << 8 * (end - start)
        end += 1
    is_whole = not kinds[chars[end]] & ALPHANUMERIC and chars[end] != DOT
    return is_whole and _holds(_OPENING_WORDS, word)


@inline
def after_spaces(chars: np.ndarray, kinds: np.ndarray, at: int) -> int:
    while kinds[chars[at]] & (SPACE | LINE_END) == SPACE:
        at += 1
    return at


@inline
def _holds(words: np.ndarray, word: int) -> bool:
    found = False
    for index in range(len(words)):
        found |= words[index] == word
    return found

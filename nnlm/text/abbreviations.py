"""Whether a full stop belongs to the English word before it."""

import numpy as np

from nnlm.compiled import kernel
from nnlm.text.characters import ALPHANUMERIC, DIGIT, LETTER, LOWER, SPACE, UPPER

DOT, CAPITAL_I = map(ord, ".I")
_LONGEST = 7


def _packed(words: str) -> np.ndarray:
    return np.array([int.from_bytes(word.encode(), "little") for word in words.split()])


_ALWAYS = _packed(
    "Dr Mr Mrs Ms Prof St Mt Ft Gen Col Lt Maj Capt Sgt Adm Gov Sen Rep Rev Hon Pres Messrs "
    "vs v cf viz Ph.D"
)
# These often close a sentence as well, or are plain words, so a capital after them starts one.
_BEFORE_LOWER_CASE = _packed(
    "etc al Inc Ltd Co Corp Bros Jr Sr Ave Blvd Dept No Nos Vol vol Fig fig pp p c ca approx "
    "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
)


@kernel
def ends_abbreviation(chars: np.ndarray, kinds: np.ndarray, dot: int) -> bool:
    start, word = dot, 0
    while 0 < chars[start - 1] < 128 and (
        kinds[chars[start - 1]] & LETTER or chars[start - 1] == DOT
    ):
        if dot - start == _LONGEST:
            return False
        start -= 1
        word = word << 8 | chars[start]
    if not kinds[chars[dot - 1]] & LETTER or start == dot or kinds[chars[start - 1]] & ALPHANUMERIC:
        return False
    following = kinds[chars[dot + 2]] if kinds[chars[dot + 1]] & SPACE else kinds[chars[dot + 1]]
    if dot - start >= 3 and chars[dot - 2] == DOT and kinds[chars[dot - 3]] & LETTER:
        return True  # U.S., e.g., a.m.
    if dot - start == 1 and kinds[word] & UPPER and word != CAPITAL_I:
        return bool(following & LETTER)  # An initial.
    if _holds(_ALWAYS, word):
        return True
    return _holds(_BEFORE_LOWER_CASE, word) and bool(following & LOWER or following & DIGIT)


@kernel
def _holds(words: np.ndarray, word: int) -> bool:
    found = False
    for other in words:
        found |= other == word
    return found

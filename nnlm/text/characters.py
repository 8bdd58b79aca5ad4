"""What kind of character each code point is, and the marks that the text kernels leave on them.

The kernels work on `chars`, the code points of a batch of records with `RECORD_END` after each,
and on `marks`, one byte of flags for each of them. `PADDING` more `RECORD_END`s stand at the end,
so a kernel may look that far ahead, or behind position 0, without a bounds check.
"""

from functools import cache
from importlib.metadata import version

import numpy as np

from nnlm.arrays.compiled import inline
from nnlm.ids.special import TOKEN_SPACE
from nnlm.store.cache import cached_array

RECORD_END = 0x110000
PADDING = 8
SPACE_IN_TOKEN = ord(TOKEN_SPACE)
FIRST_HAN, LAST_HAN = 0x4E00, 0x9FD5  # The range that jieba segments.

# Marks.
JOINED = 1  # Continues the token of the character before it.
SEALED = 2  # Part of a token that the segmenter must leave alone.
OPENS_SENTENCE = 4

# Kinds. A character may be of several.
SPACE = 1 << 0
LINE_END = 1 << 1
FORMAT = 1 << 2
INVISIBLE = 1 << 3
SEGMENTED = 1 << 4
LETTER = 1 << 5
DIGIT = 1 << 6
UPPER = 1 << 7
LOWER = 1 << 8
EXTENDS = 1 << 9
EMOJI = 1 << 10
FLAG = 1 << 11
HIRAGANA = 1 << 12
KATAKANA = 1 << 13
HAN_DIGIT = 1 << 14
FULL_WIDTH = 1 << 15
NOT_NFC = 1 << 16
STOP = 1 << 17
CLOSER = 1 << 18
PAUSE = 1 << 19
ALPHANUMERIC = LETTER | DIGIT

SEGMENTED_CHARS = r"\u4e00-\u9fd5a-zA-Z0-9+#&._%\-"
_MEMBERS = {
    SPACE: r"\p{Z}\p{Cc}\u200b\ufeff",
    LINE_END: r"\n\r\v\f\x85\u2028\u2029",
    FORMAT: r"\p{Cf}",
    INVISIBLE: r"\xad\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff",
    SEGMENTED: SEGMENTED_CHARS,
    LETTER: r"\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}ー]",
    DIGIT: r"\p{Nd}",
    UPPER: r"\p{Lu}",
    LOWER: r"\p{Ll}",
    EXTENDS: r"\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f",
    EMOJI: r"\p{Extended_Pictographic}",
    FLAG: r"\p{Regional_Indicator}",
    HIRAGANA: r"\p{Hiragana}",
    KATAKANA: r"\p{Katakana}ー",
    HAN_DIGIT: "〇○一二三四五六七八九",
    FULL_WIDTH: "０-９Ａ-Ｚａ-ｚ",
    NOT_NFC: r"\P{NFC_QC=Y}\p{M}",
    STOP: "。！？｡!?.",
    CLOSER: "”’」』）)】\\]'\"",
    PAUSE: "，、；：,;:》〉",
}


@cache
def character_kinds() -> np.ndarray:
    """The kind flags of every code point, and of `RECORD_END`."""
    return cached_array("characters", [version("regex"), _MEMBERS], _classify_characters)


def _classify_characters() -> np.ndarray:
    kinds = np.zeros(RECORD_END + 1, np.uint32)
    for kind, members in _MEMBERS.items():
        kinds[:-1][code_points_of(members)] |= kind
    kinds[RECORD_END] = SPACE | LINE_END
    return kinds


def code_points_of(members: str) -> np.ndarray:
    """For each code point, whether it is in this character class of a regular expression."""
    import regex

    everything = np.arange(RECORD_END, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    is_member = np.zeros(RECORD_END, bool)
    for run in regex.finditer(f"[{members}]+", everything, regex.V1):
        is_member[run.start() : run.end()] = True
    return is_member


@inline
def is_han(char: int) -> bool:
    return FIRST_HAN <= char <= LAST_HAN

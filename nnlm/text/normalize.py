"""Spell the same text in one way: composed accents, narrow letters and digits, nothing unseen."""

import unicodedata

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import kernel
from nnlm.arrays.strings import string_buffers
from nnlm.text.characters import (
    DIGIT,
    EXTENDS,
    FULL_WIDTH,
    INVISIBLE,
    LETTER,
    NOT_NFC,
    PADDING,
    RECORD_END,
    character_kinds,
)
from nnlm.text.utf8 import decode

TO_NARROW = ord("A") - ord("Ａ")
WIDE_DOT, WIDE_PERCENT, CURLY_APOSTROPHE, APOSTROPHE = map(ord, "．％’'")


def normalized_chars(texts: pa.Array) -> np.ndarray:
    """What `decode` gives, normalised."""
    kinds = character_kinds()
    chars, seen = fold(decode(*string_buffers(texts)), kinds)
    if seen & NOT_NFC:
        composed = [unicodedata.normalize("NFC", text) for text in _strings(chars)]
        chars = decode(*string_buffers(pa.array(composed, pa.large_string())))
    return chars


def normalize_words(words: list[str]) -> list[str]:
    return _strings(normalized_chars(pa.array(words, pa.large_string())))


def _strings(chars: np.ndarray) -> list[str]:
    chars = chars[:-PADDING]
    ends = np.flatnonzero(chars == RECORD_END).tolist()
    text = np.where(chars == RECORD_END, 0, chars).tobytes().decode("utf-32-le", "replace")
    return [text[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]


@kernel
def fold(chars: np.ndarray, kinds: np.ndarray) -> tuple[np.ndarray, int]:
    """Fold in place. Also returns the kinds that were seen."""
    size = seen = 0
    for i in range(len(chars)):
        char = chars[i]
        kind = kinds[char]
        seen |= kind
        if kind & INVISIBLE:
            continue
        if kind & FULL_WIDTH:
            char += TO_NARROW
        elif char in (WIDE_DOT, WIDE_PERCENT, CURLY_APOSTROPHE):
            following = i + 1
            while kinds[chars[following]] & INVISIBLE:
                following += 1
            before, after = kinds[chars[size - 1]], kinds[chars[following]]
            if char == CURLY_APOSTROPHE:
                char = APOSTROPHE if before & (LETTER | EXTENDS) and after & LETTER else char
            elif before & DIGIT and (char == WIDE_PERCENT or after & DIGIT):
                char += TO_NARROW
        chars[size] = char
        size += 1
    return chars[:size], seen

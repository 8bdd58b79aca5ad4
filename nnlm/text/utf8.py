"""Between Arrow's UTF-8 buffers and the code points that the text kernels work on."""

from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.characters import JOINED, LINE_END, OPENS_SENTENCE, PADDING, RECORD_END

REPLACEMENT = 0xFFFD


class TokenBuffers(NamedTuple):
    """`Tokens` as kernels take them: UTF-8, and where each token starts in it."""

    data: np.ndarray
    offsets: np.ndarray
    sentence_offsets: np.ndarray
    record_offsets: np.ndarray


@kernel
def decode(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The code points of each record, followed by `RECORD_END`. Safe on any bytes."""
    chars = np.empty(offsets[-1] - offsets[0] + len(offsets) + PADDING, np.int32)
    size = 0
    for record in range(len(offsets) - 1):
        at, end = offsets[record], offsets[record + 1]
        while at < end:
            lead = _byte(data, at)
            if lead < 0x80:
                char, width = lead, 1
            elif 0xE0 <= lead < 0xF0 and at + 2 < end:
                char, width = (lead & 15) << 12 | _tail(data, at + 1) << 6 | _tail(data, at + 2), 3
            elif 0xC0 <= lead < 0xE0 and at + 1 < end:
                char, width = (lead & 31) << 6 | _tail(data, at + 1), 2
            elif lead >= 0xF0 and at + 3 < end:
                char = (lead & 7) << 18 | _tail(data, at + 1) << 12 | _tail(data, at + 2) << 6
                char, width = min(char | _tail(data, at + 3), RECORD_END - 1), 4
            else:
                char, width = REPLACEMENT, 1
            chars[np.uint64(size)] = char
            size += 1
            at += width
        chars[size] = RECORD_END
        size += 1
    chars[size : size + PADDING] = RECORD_END
    return chars[: size + PADDING]


@inline
def _byte(data: np.ndarray, at: int) -> int:
    return data[np.uint64(at)] + 0  # As a wide, signed number.


@inline
def _tail(data: np.ndarray, at: int) -> int:
    return _byte(data, at) & 63


@kernel
def collect_tokens(
    chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, separators: int
) -> TokenBuffers:
    """Spell out the marked tokens, leaving out characters of the `separators` kinds."""
    data, offsets = np.empty(4 * len(chars), np.uint8), np.empty(len(chars), np.int64)
    sentence_offsets, record_offsets = (
        np.empty(len(chars), np.int64),
        np.empty(len(chars), np.int64),
    )
    size = tokens = sentences = records = record_offsets[0] = 0
    in_sentence = False
    for i in range(np.uint64(len(chars) - PADDING)):
        char, mark, kind = chars[i], marks[i], kinds[np.uint32(chars[i])]
        in_sentence &= mark & OPENS_SENTENCE == 0
        if kind & separators and not mark & JOINED:
            in_sentence &= kind & LINE_END == 0
            if char == RECORD_END:
                records += 1
                record_offsets[records] = sentences
            continue
        if not in_sentence:
            sentence_offsets[sentences] = tokens
            sentences, in_sentence = sentences + 1, True
        offsets[np.uint64(tokens)] = size  # It stays only if a token starts here.
        tokens += mark & JOINED == 0
        size = _encode(char, data, size)
    offsets[tokens], sentence_offsets[sentences] = size, tokens
    return TokenBuffers(
        data[:size].copy(),
        offsets[: tokens + 1].copy(),
        sentence_offsets[: sentences + 1].copy(),
        record_offsets[: records + 1].copy(),
    )


@inline
def _encode(char: int, data: np.ndarray, at: int) -> int:
    if char < 0x80:
        data[np.uint64(at)] = char
        return at + 1
    if char < 0x800:
        data[np.uint64(at)] = 0xC0 | char >> 6
        at += 1
    elif char < 0x10000:
        data[np.uint64(at)] = 0xE0 | char >> 12
        data[np.uint64(at + 1)] = 0x80 | char >> 6 & 63
        at += 2
    else:
        data[np.uint64(at)] = 0xF0 | char >> 18
        data[np.uint64(at + 1)] = 0x80 | char >> 12 & 63
        data[np.uint64(at + 2)] = 0x80 | char >> 6 & 63
        at += 3
    data[np.uint64(at)] = 0x80 | char & 63
    return at + 1

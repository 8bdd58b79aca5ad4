"""How much of a text repeats what it has already said."""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.text.characters import PADDING, RECORD_END, SPACE

# In bytes of UTF-8, so six Han characters or three English words. Shorter phrases recur in prose.
PHRASE_BYTES = 18
# A repeat of what stands right before it counts from this many characters.
SEED = 3
_TABLE_BITS = 16


@kernel
def repeated_shares(chars: np.ndarray, kinds: np.ndarray, texts: int) -> np.ndarray:
    """For each text, of its characters that are not white space. `chars` is from `decode`."""
    visible, shares = np.empty(len(chars) + PADDING, np.int32), np.zeros(texts)
    last_seen = np.full(1 << _TABLE_BITS, -1, np.int32)
    at = end = 0
    for text in range(texts):
        start = end
        while chars[at] != RECORD_END:
            visible[end] = chars[at]
            end, at = end + (kinds[chars[at]] & SPACE == 0), at + 1
        shares[text] = _count_repeated(visible, start, end, last_seen) / max(end - start, 1)
        at += 1
    return shares


@inline
def _count_repeated(chars: np.ndarray, start: int, end: int, last_seen: np.ndarray) -> int:
    """As LZ77 finds matches: each place is compared with the last that had its first characters."""
    repeated, covered = 0, start
    for at in range(start, end - SEED + 1):
        seed = (chars[at] * 0x9E3779B1 + chars[at + 1]) * 0x85EBCA6B + chars[at + 2]
        slot = np.uint64(seed * 0x2545F4914F6CDD1D) >> np.uint64(64 - _TABLE_BITS)
        earlier, last_seen[slot] = last_seen[slot], at
        if earlier < start or at < covered or chars[earlier] != chars[at]:
            continue
        first = at
        while first > covered and earlier > start and chars[earlier - 1] == chars[first - 1]:
            first, earlier = first - 1, earlier - 1
        length = size = 0
        while first + length < end and chars[earlier + length] == chars[first + length]:
            size, length = size + (1 if chars[first + length] < 0x800 else 3), length + 1
        if size >= PHRASE_BYTES or length >= max(first - earlier, SEED):
            repeated, covered = repeated + length, first + length
    return repeated

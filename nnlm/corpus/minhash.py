"""Near-copies: texts whose sets of five-character pieces have a Jaccard similarity of 0.8 or more.

A sketch has a byte for each of 256 bins, in which two texts agree as often as they are similar. It
is the fast similarity sketch of Dahlgaard, Knudsen and Thorup (2017), which hashes a piece about
once where MinHash would hash it for every bin. Texts that share a band of 8 bins are compared.
"""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.arrays.hashing import combine
from nnlm.text.characters import RECORD_END

SHINGLE, SIMILARITY = 5, 0.8
BINS, BANDS = 256, 24
# Unequal values have the same last byte once in 256 times.
LEAST_AGREEMENT = round(BINS * (SIMILARITY + (1 - SIMILARITY) / 256))
# Of a band that many share, each later text meets just the first and the one before it.
CROWD = 12
BAND = np.dtype([("key", np.uint64), ("id", np.int64)])
PAIR = np.dtype([("later", np.int64), ("earlier", np.int64)])
UNFILLED = np.uint64(2**64 - 1)
_BASE = np.uint64(0x9E3779B97F4A7C15)
_LEAVING = np.uint64(int(_BASE) ** SHINGLE % 2**64)


@kernel
def sketch(chars: np.ndarray, texts: int) -> np.ndarray:
    """A row for each text. `chars` is as `decode` gives it, of tokens with no space between."""
    sketches, minima, end = np.empty((texts, BINS), np.uint8), np.empty(BINS, np.uint64), -1
    for text in range(texts):
        start = end = end + 1
        while chars[end] != RECORD_END:
            end += 1
        minima[:] = UNFILLED
        lower_minima(minima, chars[start:end])
        for at in range(BINS):
            sketches[text, at] = minima[at] & np.uint64(0xFF)
    return sketches


@kernel
def lower_minima(minima: np.ndarray, chars: np.ndarray) -> None:
    """Take in the pieces of this text. Each round hashes all again, until no bin is empty."""
    hashes, turn, is_full = _shingle_hashes(chars), 0, False
    while not is_full:
        if turn == 4 and len(hashes) > BINS:  # So long a text has but a few different pieces.
            hashes = np.unique(hashes)
        last = turn + max(BINS // len(hashes), 1)
        for now in range(turn, last):
            late = np.uint64(now) << np.uint64(48)
            for hashed in hashes:
                mixed = combine(hashed, now << 32)
                place = mixed & np.uint64(BINS - 1)
                minima[place] = min(minima[place], late | mixed >> np.uint64(16))
        turn, is_full = last, minima.max() < np.uint64(last) << np.uint64(48)


@inline
def _shingle_hashes(chars: np.ndarray) -> np.ndarray:
    """A text that is shorter than a piece is one."""
    hashes, state = np.empty(max(len(chars) - SHINGLE + 1, 1), np.uint64), np.uint64(0)
    for char in chars[:SHINGLE]:
        state = state * _BASE + np.uint64(char)
    hashes[0] = state
    for at in range(1, len(hashes)):
        entering = np.uint64(chars[at + SHINGLE - 1]) - _LEAVING * np.uint64(chars[at - 1])
        hashes[at] = state = state * _BASE + entering
    return hashes


@kernel
def band_rows(ids: np.ndarray, sketches: np.ndarray) -> np.ndarray:
    rows = np.empty((len(ids), BANDS), BAND)
    for text in range(len(ids)):
        for band, value in enumerate(sketches[text].view(np.uint64)[:BANDS]):
            rows[text, band].key, rows[text, band].id = combine(value, band << 56), ids[text]
    return rows.ravel()


def candidate_pairs(rows: np.ndarray) -> np.ndarray:
    """Of the texts that share a band. Their number grows no faster than that of the rows."""
    order = np.argsort(rows["key"])
    keys, ids = rows["key"][order], rows["id"][order]
    starts = np.flatnonzero(np.append(True, np.append(keys[1:] != keys[:-1], True)))
    shared = np.flatnonzero(np.diff(starts) > 1)
    return _pairs_within(ids, starts[shared], starts[shared + 1])


@kernel
def _pairs_within(ids: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    few = np.minimum(ends - starts, CROWD)
    pairs, count = np.empty((few * (few - 1) // 2 + 2 * (ends - starts - few)).sum(), PAIR), 0
    for bucket in range(len(starts)):
        members = np.sort(ids[starts[bucket] : ends[bucket]])
        for later in range(1, len(members)):
            for earlier in range(0, later, 1 if later < CROWD else later - 1):
                pairs[count].later, pairs[count].earlier = members[later], members[earlier]
                count += 1
    return pairs


@kernel
def find_copies(own: np.ndarray, others: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each of the `own` sketches, whether it is near one that a pair of places gives it."""
    is_copy = np.zeros(len(own), np.bool_)
    for pair in pairs:
        if not is_copy[pair.later]:
            first, second, agreement = own[pair.later], others[pair.earlier], 0
            for at in range(BINS):
                agreement += first[at] == second[at]
            is_copy[pair.later] = agreement >= LEAST_AGREEMENT
    return is_copy

"""The lines of an ARPA file's section as numbers and words. Blanks and tabs both part fields."""

from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hash_table import AHEAD, find, home, word_key

NO_ID = -1
LOG_ZERO = -99.0
"""What ARPA files write for a probability of 0."""
TAB, NEWLINE, BLANK, BACKSLASH, PLUS, MINUS, DOT, ZERO = b"\t\n \\+-.0"
_LOWER_CASE, _E, _INF = 0x20, ord("e"), tuple(b"inf")
_POWERS = 10.0 ** np.arange(-300, 301)


class Lines(NamedTuple):
    keys: np.ndarray
    """The hash of each word, by place in the n-gram and then by row."""
    log_probs: np.ndarray
    log_backoffs: np.ndarray
    numbers: np.ndarray
    """Each row's line, counted from the first that was looked at."""
    taken: int
    """How many lines were taken, the blank ones too."""
    end: int
    """Where the first line starts that is no n-gram of this order."""


@kernel
def parse_lines(data: np.ndarray, start: int, order: int) -> Lines:
    """`data` ends with a newline."""
    most = (len(data) - start) // (2 * order + 2) + 1
    keys, numbers = np.empty((order, most), np.uint64), np.empty(most, np.int32)
    log_probs, log_backoffs = np.empty(most, np.float32), np.empty(most, np.float32)
    rows = count = 0
    while start < len(data):
        at = _after_blanks(data, start)
        if data[np.uint64(at)] != NEWLINE:
            log_prob, at = _number(data, at)
            log_backoff, words = 0.0, 0
            while words < order and data[np.uint64(at)] != NEWLINE:
                end = _field_end(data, at)
                keys[words, rows] = word_key(data, at, end)
                at, words = _after_blanks(data, end), words + 1
            if data[np.uint64(at)] != NEWLINE:
                log_backoff, at = _number(data, at)
            is_whole = words == order and data[np.uint64(at)] == NEWLINE
            if not (is_whole and log_prob < -LOG_ZERO and log_backoff < -LOG_ZERO):
                break
            log_probs[rows], log_backoffs[rows] = max(log_prob, -1e30), max(log_backoff, -1e30)
            numbers[rows], rows = count, rows + 1
        start, count = at + 1, count + 1
    return Lines(
        keys[:, :rows].copy(), log_probs[:rows], log_backoffs[:rows], numbers[:rows], count, start
    )


@kernel
def ids_of(words: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`words` is a hash table of `NUMBERED_WORD`."""
    ids = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        prefetch(words, home(words, keys[min(at + AHEAD, len(keys) - 1)]))
        slot = words[find(words, keys[at])]
        ids[at] = slot.id if slot.key else NO_ID
    return ids


@inline
def _is_blank(byte: int) -> bool:
    return (byte == BLANK) | (byte == TAB)


@inline
def _after_blanks(data: np.ndarray, at: int) -> int:
    while _is_blank(data[np.uint64(at)]):
        at += 1
    return at


@inline
def _field_end(data: np.ndarray, at: int) -> int:
    while not (_is_blank(data[np.uint64(at)]) | (data[np.uint64(at)] == NEWLINE)):
        at += 1
    return at


@inline
def _digits(data: np.ndarray, at: int, value: float) -> tuple[float, int]:
    while ZERO <= data[np.uint64(at)] <= ZERO + 9:
        value, at = value * 10 + (data[np.uint64(at)] - ZERO), at + 1
    return value, at


@inline
def _sign(data: np.ndarray, at: int) -> tuple[int, int]:
    byte = data[np.uint64(at)]
    return -1 if byte == MINUS else 1, at + ((byte == MINUS) | (byte == PLUS))


@inline
def _number(data: np.ndarray, at: int) -> tuple[float, int]:
    """NaN if the field is no number. Also where the next field starts."""
    sign, start = _sign(data, at)
    value, at = _digits(data, start, 0.0)
    digits, power = at - start, 0
    if data[np.uint64(at)] == DOT:
        value, end = _digits(data, at + 1, value)
        digits, power, at = digits + end - at - 1, at + 1 - end, end
    if data[np.uint64(at)] | _LOWER_CASE == _E:
        exponent_sign, at = _sign(data, at + 1)
        exponent, end = _digits(data, at, 0.0)
        digits, power, at = (
            digits * (end > at),
            power + exponent_sign * int(min(exponent, 999)),
            end,
        )
    value *= sign * _POWERS[min(max(power + 300, 0), 600)]
    end = _field_end(data, at)
    if end > at or not digits:
        is_infinite = sign < 0 and end - start >= len(_INF)
        for place in range(len(_INF)):
            is_infinite = is_infinite and data[start + place] | _LOWER_CASE == _INF[place]
        value = LOG_ZERO if is_infinite else np.nan
    return value, _after_blanks(data, end)

"""jieba's default cut: the likeliest route through the dictionary, then an HMM on what is left.

Sums are taken in jieba's order and ties fall its way, so the cuts are the same, not just close.
"""

import numpy as np

from nnlm.arrays.compiled import choose, inline, kernel
from nnlm.text.characters import ALPHANUMERIC, DIGIT, FIRST_HAN, JOINED, PADDING, is_han
from nnlm.text.lexicon import BAN_MARK, FIRST_EMISSION_ROW, START_ROW
from nnlm.text.route import word_lengths
from nnlm.text.trie import MISSING, PREFIX, ROOT, first, node_of

BEGIN, END, MIDDLE, SINGLE = range(4)
DOT, PERCENT = map(ord, ".%")


@kernel
def segment(
    chars: np.ndarray,
    marks: np.ndarray,
    kinds: np.ndarray,
    trie: np.ndarray,
    hmm: np.ndarray,
    join_ascii: bool,
) -> None:
    """Join the characters of each word. Those that are joined already are never parted.

    `join_ascii` groups Latin letters, digits and symbols as jieba does. With an empty `hmm`, only
    the dictionary's words are joined.
    """
    steps = np.empty(len(chars), np.uint8)
    singles = _follow_route(word_lengths(chars, marks, kinds, trie), marks)
    stop = 0 if len(hmm) else len(chars)
    while stop < len(chars) - PADDING:
        start = stop
        while (
            start < len(chars) - PADDING
            and not singles[np.uint32(start)] & singles[np.uint32(start + 1)]
        ):
            start += 1
        stop = start + 1
        while singles[np.uint32(stop)]:
            stop += 1
        if stop - start < 2 or trie[node_of(trie, ROOT, chars, start, stop)].weight != PREFIX:
            continue
        while start < stop:
            end = start + 1
            while end < stop and is_han(chars[end]) == is_han(chars[start]):
                end += 1
            if is_han(chars[start]):
                _join_by_hmm(chars, marks, start, end, hmm, steps)
                if first(trie, BAN_MARK) != MISSING:
                    _split_banned(chars, marks, start, end, trie)
            elif join_ascii:
                _join_ascii(chars, marks, kinds, start, end)
            start = end


@kernel
def _follow_route(lengths: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Join each word. Returns 1 for each character that is left single."""
    singles, left = np.empty(len(lengths), np.uint8), 0
    for i in range(np.uint64(len(lengths))):
        length, is_inside = lengths[i], left > 0
        singles[i] = ~is_inside & (length == 1)
        marks[i] |= JOINED * is_inside
        left = choose(is_inside, left, length) - 1
    return singles


@inline
def _join_by_hmm(
    chars: np.ndarray, marks: np.ndarray, start: int, end: int, hmm: np.ndarray, steps: np.ndarray
) -> None:
    state = _viterbi(chars, start, end, hmm, steps)
    for i in range(end - 1, start, -1):
        marks[i] |= JOINED * ((state == END) | (state == MIDDLE))
        state = steps[i] >> 2 * state & 3


@inline
def _split_banned(
    chars: np.ndarray, marks: np.ndarray, start: int, end: int, trie: np.ndarray
) -> None:
    """The HMM may not form a word whose entry has the frequency 0."""
    for i in range(end - 1, start - 1, -1):
        if not marks[i] & JOINED:
            if trie[node_of(trie, first(trie, BAN_MARK), chars, i, end)].weight != PREFIX:
                for inside in range(i + 1, end):
                    marks[inside] ^= JOINED
            end = i


@inline
def _viterbi(chars: np.ndarray, start: int, end: int, hmm: np.ndarray, steps: np.ndarray) -> int:
    """The best last state. `steps` gets, in two bits for each state, the best state before it."""
    row = np.uint32(chars[start] - FIRST_HAN + FIRST_EMISSION_ROW)
    b = hmm[START_ROW, BEGIN] + hmm[row, BEGIN]
    e = hmm[START_ROW, END] + hmm[row, END]
    m = hmm[START_ROW, MIDDLE] + hmm[row, MIDDLE]
    s = hmm[START_ROW, SINGLE] + hmm[row, SINGLE]
    for i in range(start + 1, end):
        row = np.uint32(chars[i] - FIRST_HAN + FIRST_EMISSION_ROW)
        new_b, before_b = _better(hmm, row, BEGIN, END, e, SINGLE, s)
        new_e, before_e = _better(hmm, row, END, BEGIN, b, MIDDLE, m)
        new_m, before_m = _better(hmm, row, MIDDLE, BEGIN, b, MIDDLE, m)
        new_s, before_s = _better(hmm, row, SINGLE, END, e, SINGLE, s)
        b, e, m, s = new_b, new_e, new_m, new_s
        steps[i] = before_b | before_e << 2 | before_m << 4 | before_s << 6
    return choose(s >= e, SINGLE, END)


@inline
def _better(
    hmm: np.ndarray, row: int, state: int, one: int, one_score: float, two: int, two_score: float
) -> tuple[float, int]:
    by_one = one_score + hmm[one, state] + hmm[row, state]
    by_two = two_score + hmm[two, state] + hmm[row, state]
    return max(by_one, by_two), choose(by_two >= by_one, two, one)


@inline
def _join_ascii(
    chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, start: int, end: int
) -> None:
    """A token is `[a-zA-Z0-9]+(\\.[0-9]+)?%?`, or all that stands between two such."""
    while start < end:
        i = start + 1
        is_word = kinds[chars[start]] & ALPHANUMERIC != 0
        while i < end and (kinds[chars[i]] & ALPHANUMERIC != 0) == is_word:
            i += 1
        if is_word and i + 1 < end and chars[i] == DOT and kinds[chars[i + 1]] & DIGIT:
            i += 1
            while i < end and kinds[chars[i]] & DIGIT:
                i += 1
        if is_word and i < end and chars[i] == PERCENT:
            i += 1
        for inside in range(start + 1, i):
            marks[inside] |= JOINED
        start = i

"""jieba's default cut: the likeliest route through the dictionary, then an HMM on what is left.

Sums are taken in jieba's order and ties fall its way, so the cuts are the same, not just close.
"""

import numpy as np

from nnlm.compiled import inline, kernel
from nnlm.text.characters import (
    ALPHANUMERIC,
    DIGIT,
    FIRST_HAN,
    JOINED,
    PADDING,
    SEALED,
    SEGMENTED,
    is_han,
)
from nnlm.text.lexicon import ALWAYS_SPLIT, FIRST_EMISSION_ROW, START_ROW, UNKNOWN_SLOT
from nnlm.text.trie import MISSING, child, prefetch_child, weight_of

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

    `join_ascii` groups Latin letters, digits and symbols as jieba does.
    """
    word_ends = _best_route(chars, marks, kinds, trie)
    steps = np.empty(len(chars), np.uint8)
    i = 0
    while i < len(chars) - PADDING:
        start = i
        while word_ends[i] == i + 1:
            i += 1
        if i - start > 1 and weight_of(trie, chars, start, i) > 0:
            while start < i:
                end = start + 1
                while end < i and is_han(chars[end]) == is_han(chars[start]):
                    end += 1
                if is_han(chars[start]):
                    _join_by_hmm(chars, marks, start, end, hmm, steps, trie)
                elif join_ascii:
                    _join_ascii(chars, marks, kinds, start, end)
                start = end
        for inside in range(i + 1, word_ends[i]):
            marks[inside] |= JOINED
        i = max(word_ends[i], i + 1)


@kernel
def _best_route(
    chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, trie: np.ndarray
) -> np.ndarray:
    """Where the word that starts at each position ends, or 0 outside what jieba segments."""
    word_ends = np.zeros(len(chars), np.int32)
    scores = np.zeros(len(chars))
    unknown = trie[UNKNOWN_SLOT].weight
    block_end = len(chars)
    for i in range(len(chars) - 1, -1, -1):
        prefetch_child(trie, chars[i - PADDING], chars[i - PADDING + 1])
        if not kinds[chars[i]] & SEGMENTED or marks[i] & SEALED:
            block_end = i
            continue
        best, best_end = -np.inf, 0
        node, end = MISSING if marks[i] & JOINED else chars[i], i + 1
        while node != MISSING:
            weight = trie[node].weight
            score = weight + scores[end]
            if (weight <= 0) & (score >= best) & (marks[end] & JOINED == 0):
                best, best_end = score, end
            node = child(trie, node, chars[end]) if end < block_end else MISSING
            end += 1
        if best_end == 0:
            best, best_end = unknown + scores[i + 1], i + 1
        scores[i], word_ends[i] = best, best_end
    return word_ends


@inline
def _join_by_hmm(
    chars: np.ndarray,
    marks: np.ndarray,
    start: int,
    end: int,
    hmm: np.ndarray,
    steps: np.ndarray,
    trie: np.ndarray,
) -> None:
    state = _viterbi(chars, start, end, hmm, steps)
    word_end = end
    for i in range(end - 1, start - 1, -1):
        if i == start or state in (BEGIN, SINGLE):
            if word_end - i > 1 and weight_of(trie, chars, i, word_end) != ALWAYS_SPLIT:
                for inside in range(i + 1, word_end):
                    marks[inside] |= JOINED
            word_end = i
        state = steps[i] >> 2 * state & 3


@inline
def _viterbi(chars: np.ndarray, start: int, end: int, hmm: np.ndarray, steps: np.ndarray) -> int:
    """The best last state. `steps` gets, in two bits for each state, the best state before it."""
    row = chars[start] - FIRST_HAN + FIRST_EMISSION_ROW
    b = hmm[START_ROW, BEGIN] + hmm[row, BEGIN]
    e = hmm[START_ROW, END] + hmm[row, END]
    m = hmm[START_ROW, MIDDLE] + hmm[row, MIDDLE]
    s = hmm[START_ROW, SINGLE] + hmm[row, SINGLE]
    for i in range(start + 1, end):
        row = chars[i] - FIRST_HAN + FIRST_EMISSION_ROW
        new_b, before_b = _better(hmm, row, BEGIN, END, e, SINGLE, s)
        new_e, before_e = _better(hmm, row, END, BEGIN, b, MIDDLE, m)
        new_m, before_m = _better(hmm, row, MIDDLE, BEGIN, b, MIDDLE, m)
        new_s, before_s = _better(hmm, row, SINGLE, END, e, SINGLE, s)
        b, e, m, s = new_b, new_e, new_m, new_s
        steps[i] = before_b | before_e << 2 | before_m << 4 | before_s << 6
    return SINGLE if s >= e else END


@inline
def _better(
    hmm: np.ndarray, row: int, state: int, one: int, one_score: float, two: int, two_score: float
) -> tuple[float, int]:
    by_one = one_score + hmm[one, state] + hmm[row, state]
    by_two = two_score + hmm[two, state] + hmm[row, state]
    return max(by_one, by_two), two if by_two >= by_one else one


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

"""The likeliest way to cut text into words of the dictionary.

Text has a new word every other character, at places that no branch predictor can learn. So the
common cases, words of one or two characters, are looked up and compared without a branch.
"""

import numpy as np

from nnlm.arrays.compiled import choose, kernel, prefetch
from nnlm.text.characters import JOINED, PADDING, SEALED, SEGMENTED
from nnlm.text.lexicon import UNKNOWN_SLOT
from nnlm.text.trie import MISSING, PREFIX, ROOT, child, slot_of

# Positions are unsigned throughout, or every access would test for a negative index.
ONE, THREE, AHEAD = np.uint64(1), np.uint64(3), np.uint64(32)


@kernel
def word_lengths(
    chars: np.ndarray, marks: np.ndarray, kinds: np.ndarray, trie: np.ndarray
) -> np.ndarray:
    """The length of the best word at each position, or 0 outside what jieba segments."""
    letters = np.empty(len(chars), np.int32)  # The characters that are segmented, and otherwise 0.
    nodes, weights = np.empty(len(chars), np.int32), np.empty((3, len(chars)))
    for i in range(np.uint64(len(chars))):
        is_open = (kinds[np.uint32(chars[i])] & SEGMENTED != 0) & (marks[i] & SEALED == 0)
        letter = choose(is_open, chars[i], 0)
        node = child(trie, ROOT, choose(marks[i] & JOINED != 0, 0, letter))
        letters[i], nodes[i], weights[0, i] = letter, node, trie[np.uint32(node)].weight
    for depth in (1, 2):
        _step_all(trie, nodes, letters[depth:], weights[depth])
    return _best_route(letters, marks, trie, nodes, weights)


@kernel
def _step_all(
    trie: np.ndarray, nodes: np.ndarray, letters: np.ndarray, weights: np.ndarray
) -> None:
    """Take every position one character deeper, with many cache misses under way at once."""
    count = np.uint64(len(nodes) - PADDING)
    slots = np.empty(count + AHEAD, np.uint32)
    for i in range(count):
        slots[i] = slot_of(trie, nodes[i], letters[i])
    for i in range(count):
        prefetch(trie, slots[i + AHEAD])
        slot = slots[i]
        is_child, weight = trie[slot].parent == nodes[i], trie[slot].weight
        nodes[i], weights[i] = choose(is_child, slot, MISSING), choose(is_child, weight, PREFIX)


@kernel
def _best_route(
    letters: np.ndarray, marks: np.ndarray, trie: np.ndarray, nodes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """`nodes` are those of three characters, and `weights` those of up to three."""
    lengths = np.zeros(len(letters), np.int32)
    # The best score from each position on, and minus infinity where no word may end.
    rests = np.zeros(len(letters))
    unknown = trie[UNKNOWN_SLOT].weight
    following = after_one = after_two = 0.0  # In registers, which is much quicker.
    for signed in range(len(letters) - PADDING - 1, -1, -1):
        i = np.uint64(signed)
        best, length = weights[1, i] + after_two, 2
        node, end = np.int64(nodes[i]), i + THREE
        while node != MISSING:
            score = trie[np.uint32(node)].weight + rests[end]
            best, length = max(best, score), choose(score >= best, np.int64(end - i), length)
            node, end = child(trie, node, letters[end]), end + ONE
        best_known = max(weights[0, i] + after_one, best)
        score = choose(best_known == -np.inf, unknown + following, best_known)
        lengths[i] = choose(letters[i] == 0, 0, choose(score > best, 1, length))
        following, after_two = choose(letters[i] == 0, 0.0, score), after_one
        rests[i] = after_one = choose(marks[i] & JOINED != 0, -np.inf, following)
    return lengths

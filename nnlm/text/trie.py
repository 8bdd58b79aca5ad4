"""A trie of words in one flat array.

A node is a slot. Most first characters have the slot of their own code point; every other node is
found by hashing its parent and character. A slot's `link` holds that pair, above a 16-bit filter
of the characters that follow, which spares most lookups that would miss the cache and then fail.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nnlm.compiled import inline, kernel, prefetch
from nnlm.text.characters import PADDING, RECORD_END
from nnlm.text.utf8 import decode, string_buffers

SLOT = np.dtype([("link", np.int64), ("weight", np.float64)])
DIRECT_SLOTS = 0xA000
ROOT = 1  # The slot of a control character, which starts no word.
MISSING = -1
PREFIX = 1.0  # The weight of a node that ends no word. A word's is a log probability.
_FILTER_BITS = 16


def build_trie(words: Sequence[str], weights: np.ndarray) -> np.ndarray:
    """Earlier words get the slots that are found at the first probe."""
    chars = decode(*string_buffers(pa.array(words, pa.large_string())))
    nodes = len({word[:end] for word in words for end in range(1, len(word) + 1)})
    trie = np.zeros(DIRECT_SLOTS + (2 << nodes.bit_length()), SLOT)
    trie["weight"] = PREFIX
    _insert(trie, chars, weights)
    return trie


@kernel
def _insert(trie: np.ndarray, chars: np.ndarray, weights: np.ndarray) -> None:
    node, word = ROOT, 0
    for char in chars[:-PADDING]:
        if char == RECORD_END:
            trie[node].weight = weights[word]
            node, word = ROOT, word + 1
        elif node == ROOT and char < DIRECT_SLOTS:
            node = char
        else:
            trie[node].link |= _filter_bit(char)
            slot = _probe(trie, node, char)
            trie[slot].link |= (node << 21 | char) << _FILTER_BITS
            node = slot


@inline
def _filter_bit(char: int) -> int:
    return 1 << (char & _FILTER_BITS - 1)


@inline
def _probe(trie: np.ndarray, node: int, char: int) -> int:
    """The slot of this child, or the empty one where it would go."""
    pair = np.int64(node) << 21 | char
    attempt = 0
    while True:
        slot = _slot(trie, pair, attempt)
        link = trie[np.uint64(slot)].link
        if link >> _FILTER_BITS == pair or link == 0:
            return slot
        attempt += 1


@inline
def _slot(trie: np.ndarray, pair: int, attempt: int) -> int:
    return DIRECT_SLOTS + (
        (pair * 0x1E3779B97F4A7C15 >> 32) + attempt & len(trie) - DIRECT_SLOTS - 1
    )


@inline
def prefetch_child(trie: np.ndarray, node: int, char: int) -> None:
    prefetch(trie, _slot(trie, np.int64(node) << 21 | char, 0))


@inline
def child(trie: np.ndarray, node: int, char: int) -> int:
    if not trie[np.uint64(node)].link & _filter_bit(char):
        return MISSING
    slot = _probe(trie, node, char)
    return slot if trie[np.uint64(slot)].link else MISSING


@inline
def first(trie: np.ndarray, char: int) -> int:
    return char if char < DIRECT_SLOTS else child(trie, ROOT, char)


@inline
def weight_of(trie: np.ndarray, chars: np.ndarray, start: int, end: int) -> float:
    node = first(trie, chars[start])
    for i in range(start + 1, end):
        if node == MISSING:
            break
        node = child(trie, node, chars[i])
    return PREFIX if node == MISSING else trie[node].weight

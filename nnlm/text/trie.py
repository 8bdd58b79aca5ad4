"""A double-array trie (Aoe 1989), in which a step is one load and one comparison.

A node is a slot. Its child for a character is at its `base` plus the code point, if that slot's
`parent` says so.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import choose, inline, kernel
from nnlm.arrays.strings import string_buffers
from nnlm.text.characters import PADDING, RECORD_END
from nnlm.text.utf8 import decode

SLOT = np.dtype([("base", np.int32), ("parent", np.int32), ("weight", np.float64)])
# The slots of two control characters, which start no word. No step leads away from `MISSING`.
MISSING, ROOT = 0, 1
PREFIX = -np.inf  # The weight of a node that ends no word. A word's is a log probability.
_FREE = -1
_WIDTH_CLASSES = 64


def build_trie(words: Sequence[str], weights: np.ndarray) -> np.ndarray:
    chars = decode(*string_buffers(pa.array(words, pa.large_string())))[:-PADDING]
    places = np.concatenate([[0], np.flatnonzero(chars == RECORD_END)[:-1] + 1])
    chars = np.maximum(chars, ROOT + 1).astype(np.int64)
    alphabet = int(chars[chars != RECORD_END].max()) + 1
    trie = _empty_slots(2 * alphabet)
    nodes, cursors = np.full(len(words), ROOT), np.full(_WIDTH_CLASSES, alphabet)
    while len(nodes):  # A level at a time.
        steps = np.unique(nodes * alphabet + chars[places])
        while len(steps := steps[_place(trie, *np.divmod(steps, alphabet), cursors, alphabet) :]):
            trie = np.concatenate([trie, _empty_slots(len(trie))])
        nodes, places = trie["base"][nodes] + chars[places], places + 1
        ends = chars[places] == RECORD_END
        trie["weight"][nodes[ends]] = weights[ends]
        nodes, places, weights = nodes[~ends], places[~ends], weights[~ends]
    return np.concatenate(
        [trie[: np.flatnonzero(trie["parent"] != _FREE)[-1] + 1], _empty_slots(1)]
    )


def _empty_slots(count: int) -> np.ndarray:
    return np.repeat(np.array([(0, _FREE, PREFIX)], SLOT), count)


@kernel
def _place(
    trie: np.ndarray, parents: np.ndarray, chars: np.ndarray, cursors: np.ndarray, alphabet: int
) -> int:
    """Find each parent the first base at which its children fit. Returns how many found room.

    Where one family did not fit, the next of its size is not tried, which keeps this linear.
    """
    start = 0
    while start < len(parents):
        end = start + 1
        while end < len(parents) and parents[end] == parents[start]:
            end += 1
        width = min(end - start, _WIDTH_CLASSES) - 1
        base, fitted = 0 if parents[start] == ROOT else cursors[width] - chars[start], start
        while fitted < end:
            if base + alphabet > len(trie):
                return start
            fits = trie[base + chars[fitted]].parent == _FREE
            base, fitted = (base, fitted + 1) if fits else (base + 1, start)
        cursors[width], trie[parents[start]].base = max(base + chars[start], alphabet), base
        for step in range(start, end):
            trie[base + chars[step]].parent = parents[start]
        start = end
    return start


@inline
def slot_of(trie: np.ndarray, node: int, char: int) -> int:
    """Where this child is, if there is one."""
    slot = trie[np.uint32(node)].base + char
    return choose(slot < len(trie), slot, MISSING)


@inline
def child(trie: np.ndarray, node: int, char: int) -> int:
    slot = slot_of(trie, node, char)
    return choose(trie[np.uint64(slot)].parent == node, slot, MISSING)


@inline
def first(trie: np.ndarray, char: int) -> int:
    return child(trie, ROOT, char)


@inline
def node_of(trie: np.ndarray, node: int, chars: np.ndarray, start: int, end: int) -> int:
    """Where these characters lead from `node`."""
    for i in range(start, end):
        node = child(trie, node, chars[np.uint32(i)])
    return node

"""Arrow's `dictionary_encode` for many tokens, with each slot fetched ahead of its turn."""

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.arrays.hash_table import AHEAD, NUMBERED_WORD, find, home, insert, slots_for, word_keys
from nnlm.arrays.strings import string_buffers


def numbered(tokens: pa.ChunkedArray) -> pa.DictionaryArray:
    """The words are in the order in which they first occur."""
    ids, slots = np.empty(len(tokens), np.int32), np.zeros(1, NUMBERED_WORD)
    words, done, known = [], 0, 0
    for chunk in tokens.chunks:
        if (needed := slots_for(known + len(chunk))) > len(slots):
            held, slots = slots[slots["key"] != 0], np.zeros(2 * needed, NUMBERED_WORD)
            insert(slots, held)
        firsts = _number(slots, word_keys(*string_buffers(chunk)), known, ids[done:])
        words.append(chunk.take(firsts))
        done, known = done + len(chunk), known + len(firsts)
    return pa.DictionaryArray.from_arrays(ids, pa.concat_arrays(words), safe=False)


@kernel
def _number(slots: np.ndarray, keys: np.ndarray, known: int, ids: np.ndarray) -> np.ndarray:
    """Fills `ids`, and returns where each new word first stands."""
    firsts, new = np.empty(len(keys), np.int64), 0
    for at in range(len(keys)):
        prefetch(slots, home(slots, keys[min(at + AHEAD, len(keys) - 1)]))
        slot = slots[find(slots, keys[at])]
        if slot.key == 0:
            slot.key, slot.id, firsts[new] = keys[at], known + new, at
            new += 1
        ids[at] = slot.id
    return firsts[:new]

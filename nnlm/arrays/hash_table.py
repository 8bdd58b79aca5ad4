"""A hash table as an array of records with a `key`, so that it can be mapped from a file.

As in KenLM, a 64-bit hash stands for what was hashed: a lookup is wrong about once in 2^64 probes.
The key 0 marks an empty slot.
"""

import numpy as np

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hashing import combine

SLOTS_PER_KEY = 1.5
AHEAD = 24
NUMBERED_WORD = np.dtype([("key", np.uint64), ("id", np.int64)])


def slots_for(keys: int) -> int:
    return int(keys * SLOTS_PER_KEY) + 1


@inline
def as_key(hashed: np.uint64) -> np.uint64:
    return hashed | np.uint64(1)


@inline
def word_key(data: np.ndarray, start: int, end: int) -> np.uint64:
    """A hash of these bytes, eight at a time."""
    state, packed = np.uint64(end - start), np.uint64(0)
    for at in range(start, end):
        packed = packed << np.uint64(8) | np.uint64(data[np.uint64(at)])
        if (at - start) & 7 == 7:
            state, packed = combine(state, packed), np.uint64(0)
    return as_key(combine(combine(state, 0), packed))


@kernel
def word_keys(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for word in range(len(keys)):
        keys[word] = word_key(data, offsets[word], offsets[word + 1])
    return keys


@inline
def home(slots: np.ndarray, key: np.uint64) -> int:
    return int((key >> np.uint64(11)) * (len(slots) / 2.0**53))


@inline
def find(slots: np.ndarray, key: np.uint64) -> int:
    """The key's slot, or the empty one where it would go."""
    slot = min(home(slots, key), len(slots) - 1)
    while slots[slot].key != key and slots[slot].key != 0:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@kernel
def insert(slots: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        prefetch(slots, home(slots, rows[min(row + AHEAD, len(rows) - 1)].key))
        slots[find(slots, rows[row].key)] = rows[row]


@kernel
def holds(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    held = np.empty(len(keys), np.bool_)
    for row in range(len(keys)):
        prefetch(slots, home(slots, keys[min(row + AHEAD, len(keys) - 1)]))
        held[row] = slots[find(slots, keys[row])].key != 0
    return held


def as_rows(slot: np.dtype, *columns: np.ndarray) -> np.ndarray:
    """Fields that get no column are zero."""
    rows = np.zeros(len(columns[0]), slot)
    for name, column in zip(slot.names or (), columns, strict=False):
        rows[name] = column
    return rows


def hash_table(slot: np.dtype, *columns: np.ndarray) -> np.ndarray:
    """Half empty, since most look-ups in these tables are to fail or to be quick."""
    slots = np.zeros(2 * len(columns[0]) + 1, slot)
    insert(slots, as_rows(slot, *columns))
    return slots

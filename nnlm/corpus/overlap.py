"""How like each held-out sentence is to its nearest in training, by the trigrams that they share.

Sentences are compared and not documents, since a passage may be held out of a long document.
"""

import numpy as np

from nnlm.arrays.compiled import kernel, prefetch
from nnlm.arrays.hash_table import AHEAD, as_key, find, hash_table, home
from nnlm.arrays.hashing import combine, hash_spans
from nnlm.arrays.spans import offsets_of, spread
from nnlm.ids.sentences import Sentences

EQUAL = 255
# A passage with a Jaccard similarity of 0.8 to another shares more than this. A few trigrams
# may be a set phrase.
NEAR_COPY, FEWEST_SHARED = 0.7, 16
# A trigram that more sentences have tells little, and would be slow to follow up.
MOST_SENTENCES = 64
_TRIGRAM = np.dtype([("key", np.uint64), ("start", np.int32), ("count", np.int32)])


def likeness(held_out: Sentences, train: Sentences) -> np.ndarray:
    """For each held-out sentence, from 0 to `EQUAL`: a share of the longer one's trigrams."""
    hashes = hash_spans(held_out.ids, held_out.offsets, 0)
    distinct, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
    keys, owners = _trigram_keys(held_out.ids, held_out.offsets), spread(places, held_out.offsets)
    order = np.lexsort((owners, keys))
    keys, owners = keys[order], owners[order]
    is_new = np.append(True, (keys[1:] != keys[:-1]) | (owners[1:] != owners[:-1]))
    (keys, counts), owners = np.unique(keys[is_new], return_counts=True), owners[is_new]
    table = hash_table(_TRIGRAM, keys, offsets_of(counts)[:-1], np.minimum(counts, MOST_SENTENCES))
    lengths = np.diff(held_out.offsets)[firsts]
    in_train = _trigram_keys(train.ids, train.offsets)
    shares = _best_shares(table, owners, lengths, in_train, train.offsets)
    is_equal = np.isin(distinct, hash_spans(train.ids, train.offsets, 0))
    return np.where(is_equal, EQUAL, shares * (EQUAL - 1)).astype(np.uint8)[places]


def is_seen(held_out: Sentences, likenesses: np.ndarray) -> np.ndarray:
    """True for a sentence that training has, and for all of a passage that it nearly has."""
    passages, lengths = np.cumsum(held_out.opens), np.diff(held_out.offsets)
    shared = np.bincount(passages, lengths * (likenesses / EQUAL))
    is_near = shared >= np.maximum(NEAR_COPY * np.bincount(passages, lengths), FEWEST_SHARED)
    return (likenesses == EQUAL) | is_near[passages]


@kernel
def _trigram_keys(ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Of each word with the two before it in its sentence."""
    keys = np.empty(len(ids), np.uint64)
    for sentence in range(len(offsets) - 1):
        first = second = 0
        for at in range(offsets[sentence], offsets[sentence + 1]):
            keys[at] = as_key(combine(first << 43 ^ second << 22, ids[at]))
            first, second = second, ids[at] + 1
    return keys


@kernel
def _best_shares(
    table: np.ndarray,
    owners: np.ndarray,
    lengths: np.ndarray,
    keys: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    best, shared = np.zeros(len(lengths)), np.zeros(len(lengths), np.int32)
    met_in, found_in = np.full(len(lengths), -1), np.full(len(table), -1)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for at in range(start, end):
            prefetch(table, home(table, keys[min(at + AHEAD, len(keys) - 1)]))
            slot = find(table, keys[at])
            if table[slot].count and found_in[slot] != sentence:
                found_in[slot] = sentence
                for place in range(table[slot].start, table[slot].start + table[slot].count):
                    owner = owners[place]
                    shared[owner] = shared[owner] * (met_in[owner] == sentence) + 1
                    met_in[owner] = sentence
                    best[owner] = max(best[owner], shared[owner] / max(lengths[owner], end - start))
    return best

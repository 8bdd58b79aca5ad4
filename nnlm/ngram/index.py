"""The model as one hash table, which can be mapped from a file, and scoring with it.

The first slots are the unigrams, by id. Longer n-grams are found by a 64-bit hash of their words,
last word first, so that a longer match extends the hash of a shorter one. As in KenLM, the hash
stands for the n-gram: a lookup is wrong about once in 2^64 probes.
"""

from collections.abc import Iterable

import numpy as np

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hashing import combine
from nnlm.ids.special import BOS, EOS
from nnlm.ngram.model_tables import ModelRows

SLOT = np.dtype([("key", np.uint64), ("log_prob", np.float32), ("log_backoff", np.float32)])
SLOTS_PER_ROW = 1.5
_AHEAD = 12
_CHUNK = 1 << 14
_LN_10 = np.log(10)


def slots_for(vocabulary_size: int, longer_rows: int) -> int:
    return vocabulary_size + int(longer_rows * SLOTS_PER_ROW) + 1


def fill_index(slots: np.ndarray, vocabulary_size: int, parts: Iterable[ModelRows]) -> None:
    """`slots` starts as zeros."""
    for rows in parts:
        if len(rows.words) == 1:
            slots["log_prob"][rows.words[0]] = rows.log_probs
            slots["log_backoff"][rows.words[0]] = rows.log_backoffs
        else:
            _insert(
                slots[vocabulary_size:], ngram_keys(rows.words), rows.log_probs, rows.log_backoffs
            )


def ngram_keys(words: list[np.ndarray]) -> np.ndarray:
    keys = _first_keys(words[-1])
    for column in words[-2::-1]:
        _extend_keys(keys, column)
    return keys


class NgramSet:
    """The n-grams of a text, to pick from a large model just the rows that score it."""

    def __init__(self, stream: np.ndarray, order: int) -> None:
        stream = sentence_stream(stream)
        windows = (
            [stream[at : len(stream) - n + 1 + at] for at in range(n)] for n in range(2, order + 1)
        )
        keys = np.unique(np.concatenate([np.zeros(0, np.uint64), *map(ngram_keys, windows)]))
        self._slots = np.zeros(slots_for(0, 2 * len(keys)), SLOT)
        _insert(self._slots, keys, *np.zeros((2, len(keys)), np.float32))

    def pick(self, rows: ModelRows) -> ModelRows:
        if len(rows.words) == 1:
            return rows
        return rows.take(np.flatnonzero(_holds(self._slots, ngram_keys(rows.words))))


def sentence_stream(stream: np.ndarray) -> np.ndarray:
    """With `<s>` before every sentence, since n-grams never cross one."""
    return np.insert(stream, np.flatnonzero((stream[:-1] == EOS) & (stream[1:] != BOS)) + 1, BOS)


class NgramScorer:
    def __init__(self, slots: np.ndarray, vocabulary_size: int, order: int) -> None:
        self._unigrams, self._longer = slots[:vocabulary_size], slots[vocabulary_size:]
        self._order = order

    def log_probs(self, stream: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """The natural log probability of each id but `<s>`, or of those where `targets` is true."""
        marked = sentence_stream(stream)
        scores = self._score(marked)[marked != BOS]
        return scores if targets is None else scores[targets[stream != BOS]]

    def next_log_probs(self, stream: np.ndarray) -> np.ndarray:
        """The natural log probability of every id as the one after `stream`."""
        context = sentence_stream(np.append(stream, 0))[-self._order : -1]
        trials = np.empty((len(self._unigrams), len(context) + 1), np.int32)
        trials[:, :-1], trials[:, -1] = context, np.arange(len(trials))
        scores = self._score(trials.ravel())[len(context) :: len(context) + 1]
        scores[BOS] = -np.inf
        return scores

    def _score(self, stream: np.ndarray) -> np.ndarray:
        scores = np.empty(len(stream))
        for start in range(0, len(stream), _CHUNK):
            lead = min(start, self._order - 1)
            chunk = stream[start - lead : start + _CHUNK]
            scores[start : start + _CHUNK] = _score(
                chunk, self._unigrams, self._longer, self._order
            )[lead:]
        return scores * _LN_10


@inline
def _first_key(word: int) -> np.uint64:
    return combine(np.uint64(0), word)


@inline
def _longer_key(key: np.uint64, word: int) -> np.uint64:
    return combine(key, word) | np.uint64(1)  # 0 marks an empty slot.


@inline
def _home(slots: np.ndarray, key: np.uint64) -> int:
    return int((key >> np.uint64(11)) * (len(slots) / 2.0**53))


@inline
def _find(slots: np.ndarray, key: np.uint64) -> int:
    """The key's slot, or the empty one where it would go."""
    slot = min(_home(slots, key), len(slots) - 1)
    while slots[slot].key != key and slots[slot].key != 0:
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@kernel
def _first_keys(words: np.ndarray) -> np.ndarray:
    keys = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        keys[row] = _first_key(words[row])
    return keys


@kernel
def _extend_keys(keys: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = _longer_key(keys[row], words[row])


@kernel
def _insert(
    slots: np.ndarray, keys: np.ndarray, log_probs: np.ndarray, log_backoffs: np.ndarray
) -> None:
    for row in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(row + _AHEAD, len(keys) - 1)]))
        slot = slots[_find(slots, keys[row])]
        slot.key, slot.log_prob, slot.log_backoff = keys[row], log_probs[row], log_backoffs[row]


@kernel
def _holds(slots: np.ndarray, keys: np.ndarray) -> np.ndarray:
    held = np.empty(len(keys), np.bool_)
    for row in range(len(keys)):
        prefetch(slots, _home(slots, keys[min(row + _AHEAD, len(keys) - 1)]))
        held[row] = slots[_find(slots, keys[row])].key != 0
    return held


@kernel
def _score(stream: np.ndarray, unigrams: np.ndarray, longer: np.ndarray, order: int) -> np.ndarray:
    """log10 probabilities. An order at a time, so that many lookups are under way at once."""
    scores, backoffs = np.empty(len(stream)), np.empty(len(stream), np.float32)
    matched, keys = np.ones(len(stream), np.int8), _first_keys(stream)
    for i, word in enumerate(stream):
        scores[i], backoffs[i] = unigrams[word].log_prob, unigrams[word].log_backoff
    candidates = np.zeros(len(stream) + _AHEAD, np.uint32)
    for n in range(2, order + 1):
        count = 0
        for i in range(n - 1, len(stream)):
            has_context = matched[i - 1] == n - 1
            scores[i] += backoffs[i - 1] if has_context else 0  # A match will replace the score.
            keys[i] = _longer_key(keys[i], stream[i - n + 1])
            candidates[count] = i
            count += has_context & (matched[i] == n - 1)
        for turn in range(count):
            prefetch(longer, _home(longer, keys[candidates[turn + _AHEAD]]))
            place = candidates[turn]
            slot = longer[_find(longer, keys[place])]
            if slot.key != 0:
                scores[place], backoffs[place], matched[place] = slot.log_prob, slot.log_backoff, n
    return scores

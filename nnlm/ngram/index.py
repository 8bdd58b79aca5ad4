"""The model as one hash table, and scoring with it.

The first slots are the unigrams, by id. Longer n-grams are found by a hash of their words, last
word first, so that a longer match extends the hash of a shorter one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hash_table import (
    AHEAD,
    as_key,
    as_rows,
    find,
    hash_table,
    holds,
    home,
    insert,
    slots_for,
)
from nnlm.arrays.hashing import combine
from nnlm.ids.special import BOS, EOS
from nnlm.ngram.model_tables import ModelRows

SLOT = np.dtype([("key", np.uint64), ("log_prob", np.float32), ("log_backoff", np.float32)])
_NO_CONTEXT = -1
_CHUNK = 1 << 14
_LN_10 = np.log(10)


class NgramScorer(NamedTuple):
    """A tuple, so that kernels can take it."""

    slots: np.ndarray
    vocabulary_size: int
    order: int

    @classmethod
    def of(cls, parts: Sequence[ModelRows], order: int) -> Self:
        """The first part holds the unigrams."""
        size, *longer = (len(rows.log_probs) for rows in parts)
        slots = np.zeros(size + slots_for(sum(longer)), SLOT)
        fill_index(slots, size, parts)
        slots.flags.writeable = False  # Like a mapped index, so that kernels are compiled once.
        return cls(slots, size, order)

    def log_probs(
        self,
        stream: np.ndarray,
        targets: np.ndarray | None = None,
        *,
        bos: bool = True,
        unknown: np.ndarray | None = None,
    ) -> np.ndarray:
        """The natural log probability of each id but `<s>`, or of those where `targets` is true."""
        scores = score_stream(self, stream, bos)
        return scores if targets is None else scores[targets[stream != BOS]]

    def next_log_probs(self, stream: np.ndarray, unknown: np.ndarray | None = None) -> np.ndarray:
        """The natural log probability of every id as the one after `stream`."""
        context = _sentence_stream(np.append(stream, np.int32(0)), True)[-self.order : -1]
        scores = _score_next(self, context) * _LN_10
        scores[BOS] = -np.inf
        return scores


def fill_index(slots: np.ndarray, vocabulary_size: int, parts: Iterable[ModelRows]) -> None:
    """`slots` starts as zeros."""
    for rows in parts:
        filled = as_rows(SLOT, ngram_keys(rows.words), rows.log_probs, rows.log_backoffs)
        if len(rows.words) == 1:
            slots[rows.words[0]] = filled
        else:
            insert(slots[vocabulary_size:], filled)


def ngram_keys(words: list[np.ndarray]) -> np.ndarray:
    keys = _first_keys(words[-1])
    for column in words[-2::-1]:
        _extend_keys(keys, column)
    return keys


class NgramSet:
    """The n-grams of a text, to pick from a large model just the rows that score it."""

    def __init__(self, stream: np.ndarray, order: int) -> None:
        stream = _sentence_stream(stream, True)
        windows = (
            [stream[at : len(stream) - n + 1 + at] for at in range(n)]
            for n in range(2, min(order, len(stream)) + 1)
        )
        keys = np.unique(np.concatenate([np.zeros(0, np.uint64), *map(ngram_keys, windows)]))
        self._slots = hash_table(SLOT, keys)

    def pick(self, rows: ModelRows) -> ModelRows:
        if len(rows.words) == 1:
            return rows
        return rows.take(np.flatnonzero(holds(self._slots, ngram_keys(rows.words))))


@kernel
def score_stream(model: NgramScorer, stream: np.ndarray, bos: bool) -> np.ndarray:
    """Of each id but `<s>`. Without `bos`, a text's first word has no context at all."""
    marked = _sentence_stream(stream, bos)
    scores, size = _score(model, marked), 0
    for at in range(len(marked)):
        scores[size] = scores[at]
        size += (marked[at] != BOS) & (marked[at] != _NO_CONTEXT)
    return scores[:size]


@kernel
def _sentence_stream(stream: np.ndarray, bos: bool) -> np.ndarray:
    """With `<s>` before every sentence, since n-grams never cross one."""
    marked, size, before = np.empty(2 * len(stream), np.int32), 0, BOS
    for word in stream:
        if before == EOS and word != BOS:
            marked[size], size = BOS, size + 1
        marked[size] = _NO_CONTEXT if word == BOS and not bos else word
        size, before = size + 1, word
    return marked[:size]


@inline
def _longer_key(key: np.uint64, word: int) -> np.uint64:
    return as_key(combine(key, word))


@kernel
def _first_keys(words: np.ndarray) -> np.ndarray:
    keys = np.empty(len(words), np.uint64)
    for row in range(len(words)):
        keys[row] = combine(np.uint64(0), words[row])
    return keys


@kernel
def _extend_keys(keys: np.ndarray, words: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = _longer_key(keys[row], words[row])


@kernel
def _score_next(model: NgramScorer, context: np.ndarray) -> np.ndarray:
    """Each word's log10 probability after the context, from its shortest end to its longest."""
    slots, size, _ = model
    longer, scores, keys = slots[size:], np.empty(size), np.zeros(size + AHEAD, np.uint64)
    for word in range(size):
        scores[word], keys[word] = slots[word].log_prob, combine(np.uint64(0), word)
    end_key = np.uint64(0)
    for length in range(1, len(context) + 1):
        first = context[-length]
        end_key = combine(end_key, first) if length == 1 else _longer_key(end_key, first)
        end = slots[first] if length == 1 else longer[find(longer, end_key)]
        for word in range(size):
            keys[word] = _longer_key(keys[word], first)
        if length > 1 and end.key == 0:
            continue
        for word in range(size):
            ahead = home(longer, keys[word + AHEAD])
            prefetch(longer, ahead)
            prefetch(longer, ahead + 4)
            slot = longer[find(longer, keys[word])]
            scores[word] = slot.log_prob if slot.key != 0 else scores[word] + end.log_backoff
    return scores


@kernel
def _score(model: NgramScorer, stream: np.ndarray) -> np.ndarray:
    """A chunk at a time, whose arrays stay in the cache."""
    scores = np.empty(len(stream))
    for start in range(0, len(stream), _CHUNK):
        lead = min(start, model.order - 1)
        chunk = _score_chunk(model, stream[start - lead : start + _CHUNK])
        for at in range(lead, len(chunk)):
            scores[start - lead + at] = chunk[at] * _LN_10
    return scores


@kernel
def _score_chunk(model: NgramScorer, stream: np.ndarray) -> np.ndarray:
    """log10 probabilities. An order at a time, so that many lookups are under way at once."""
    slots, size, order = model
    longer = slots[size:]
    scores, backoffs = np.empty(len(stream)), np.empty(len(stream), np.float32)
    matched, keys = np.empty(len(stream), np.int8), _first_keys(stream)
    for i, word in enumerate(stream):
        unigram = slots[max(word, 0)]
        scores[i], backoffs[i], matched[i] = unigram.log_prob, unigram.log_backoff, word >= 0
    candidates = np.zeros(len(stream) + AHEAD, np.uint32)
    for n in range(2, order + 1):
        count = 0
        for i in range(n - 1, len(stream)):
            # A pruned model may hold an n-gram without its suffix, so only the context is asked.
            has_context = matched[i - 1] == n - 1
            scores[i] += backoffs[i - 1] if has_context else 0  # A match will replace the score.
            keys[i] = _longer_key(keys[i], stream[i - n + 1])
            candidates[count] = i
            count += has_context
        for turn in range(min(count, AHEAD)):
            prefetch(longer, home(longer, keys[candidates[turn]]))
        for turn in range(count):
            ahead = home(longer, keys[candidates[turn + AHEAD]])
            prefetch(longer, ahead)
            prefetch(longer, ahead + 4)  # A search that fails often runs into the next cache line.
            place = candidates[turn]
            slot = longer[find(longer, keys[place])]
            if slot.key != 0:
                scores[place], backoffs[place], matched[place] = slot.log_prob, slot.log_backoff, n
    return scores

"""Which word an `<unk>` is: a distribution over all the words outside the vocabulary.

It mixes three: the rare words of the training text, by their counts; the words of jieba's
dictionary; and a character trigram of all those words and the vocabulary's, which can spell any.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import kernel
from nnlm.arrays.hash_table import find, hash_table, word_keys
from nnlm.arrays.spans import offsets_of
from nnlm.arrays.strings import string_buffers
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS, FIRST_WORD, UNK
from nnlm.ngram.index import NgramScorer, score_stream
from nnlm.store.tables import as_numpy
from nnlm.text.characters import PADDING, RECORD_END
from nnlm.text.utf8 import decode

LISTED_WORD = np.dtype([("key", np.uint64), ("log_prob", np.float64)])
ORDER = 3
# Rare words come in bursts, so a count of one says little. What is taken off goes to the others.
DISCOUNT = 0.9
# Of that, the dictionary gets this share. Its counts are from other text, so they are flattened.
DICTIONARY_SHARE, DICTIONARY_POWER = 0.6, 0.7
_LOG_CODE_POINTS = math.log(RECORD_END)


class Speller(NamedTuple):
    listed: np.ndarray
    """A hash table of the rare and the dictionary's words, with their whole log probabilities."""
    alphabet: np.ndarray
    """The code points that the trigram knows, rising."""
    trigram: NgramScorer
    log_share: float
    """The trigram's weight in the mixture."""

    @classmethod
    def fit(cls, known: pa.Array, rare: pa.Table, dictionary: pa.Table) -> Self:
        """The tables have `token` and `count`. `known` are the vocabulary's words."""
        dictionary = dictionary.filter(pc.invert(pc.is_in(dictionary["token"], known)))
        listed = pa.chunked_array([*rare["token"].chunks, *dictionary["token"].chunks], known.type)
        encoded = listed.combine_chunks().dictionary_encode()
        alphabet, trigram = _fit_trigram(pa.concat_arrays([known, encoded.dictionary]))

        counts = as_numpy(rare["count"])
        own = (counts - DISCOUNT) / max(counts.sum(), 1)
        weights = as_numpy(dictionary["count"]) ** DICTIONARY_POWER
        borrowed = weights * DICTIONARY_SHARE * (1 - own.sum()) / (weights.sum() or 1)
        # What the trigram would give to the vocabulary's words is spread over the others.
        wasted = np.exp(spell_out(alphabet, trigram, *string_buffers(known))).sum()
        log_share = math.log((1 - own.sum() - borrowed.sum()) / max(1 - wasted, 0.01))

        words = string_buffers(encoded.dictionary)
        chances = np.bincount(as_numpy(encoded.indices), np.concatenate([own, borrowed]))
        log_probs = np.log(chances + np.exp(log_share + spell_out(alphabet, trigram, *words)))
        table = hash_table(LISTED_WORD, word_keys(*words), log_probs)
        return cls(table, alphabet, trigram, log_share)


def _fit_trigram(words: pa.Array) -> tuple[np.ndarray, NgramScorer]:
    from nnlm.ngram.estimation import kneser_ney

    chars = decode(*string_buffers(words))[:-PADDING]
    letters = chars[chars != RECORD_END]
    is_used = np.bincount(letters) > 0
    alphabet = np.flatnonzero(is_used).astype(np.int32)
    ids = (FIRST_WORD - 1 + np.cumsum(is_used, dtype=np.int32))[letters]
    offsets = offsets_of(as_numpy(pc.utf8_length(words)))
    for array in (alphabet, ids, offsets):
        array.flags.writeable = False  # Like stored arrays, so that kernels are compiled once.
    spelt = Sentences(ids, offsets, np.arange(len(words)), np.ones(len(words), bool))
    return alphabet, NgramScorer.of(kneser_ney(spelt, FIRST_WORD + len(alphabet), ORDER), ORDER)


@kernel
def spell(speller: Speller, key: np.uint64, data: np.ndarray, offsets: np.ndarray) -> float:
    """The log probability of the one word between these two offsets."""
    if not len(speller.listed):
        return 0.0
    slot = speller.listed[find(speller.listed, key)]
    if slot.key != 0:
        return slot.log_prob
    return speller.log_share + spell_out(speller.alphabet, speller.trigram, data, offsets)[0]


@kernel
def spell_out(
    alphabet: np.ndarray, trigram: NgramScorer, data: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The trigram's log probability of each word. An unknown character is any code point."""
    chars = decode(data, offsets)[:-PADDING]
    stream = np.empty(len(chars) + 1, np.int32)
    stream[0] = BOS
    for at, char in enumerate(chars):
        place = min(np.searchsorted(alphabet, char), len(alphabet) - 1)
        is_known = alphabet[place] == char
        stream[at + 1] = EOS if char == RECORD_END else FIRST_WORD + place if is_known else UNK
    log_probs, word = np.zeros(len(offsets) - 1), 0
    for at, log_prob in enumerate(score_stream(trigram, stream, True)):
        log_probs[word] += log_prob - _LOG_CODE_POINTS * (stream[at + 1] == UNK)
        word += stream[at + 1] == EOS
    return log_probs

"""From tokens to what is scored: each one's id, its characters, and the cost of spelling it."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hash_table import AHEAD, find, hash_table, home, word_keys
from nnlm.arrays.strings import string_buffers
from nnlm.ids.ends import UNKNOWN_WORD, ends_of
from nnlm.ids.special import BOS, EOS, FIRST_WORD, TOKEN_SPACE, UNK
from nnlm.ids.vocabulary import Vocabulary
from nnlm.language.spelling import LISTED_WORD, ORDER, Speller, spell
from nnlm.ngram.index import SLOT, NgramScorer
from nnlm.store.cache import cached_arrays
from nnlm.store.record import Built
from nnlm.store.results import RareWords, Vocab
from nnlm.store.tables import as_numpy, part_name, read_parquet
from nnlm.text.lexicon import dictionary_words
from nnlm.text.rules import TextRules
from nnlm.text.utf8 import TokenBuffers

LAYOUT_VERSION = 1
WORD = np.dtype([("key", np.uint64), ("id", np.int32), ("id_in_chinese", np.int32)])
# In a sentence with a Han character, the two widths of a mark are read as the same.
NARROW_MARKS, WIDE_MARKS = ",;:?!()", "，；：？！（）"
# jieba's dictionary helps to spell once this share of the vocabulary is Chinese.
CHINESE_SHARE = 0.1
_WORD_COUNTS = pa.schema({"token": pa.large_string(), "count": pa.int64()})
_SPACE_BYTES = int.from_bytes(TOKEN_SPACE.encode())
_FIRST_HAN_BYTE, _LAST_HAN_BYTE = "一".encode()[0], "鿕".encode()[0]


class Lexicon(NamedTuple):
    words: np.ndarray
    """A hash table of the vocabulary."""
    speller: Speller

    @classmethod
    def open(cls, vocab: Built[Vocab], rare: Built[RareWords] | None, rules: TextRules) -> Self:
        """The first use on a machine fits the speller. Later ones map it from the cache."""

        def make() -> list[np.ndarray]:
            rare_words = read_parquet(rare.folder / part_name(0)) if rare else None
            words, speller = cls.fit(Vocabulary.read(vocab.folder), rare_words, rules)
            listed, alphabet, trigram, log_share = speller
            return [words, listed, alphabet, trigram.slots, np.array([log_share])]

        inputs = [LAYOUT_VERSION, vocab.digest, rare and rare.digest]
        types = [WORD, LISTED_WORD, np.dtype(np.int32), SLOT, np.dtype(float)]
        words, listed, alphabet, slots, (log_share,) = cached_arrays("lexicon", inputs, make, types)
        trigram = NgramScorer(slots, FIRST_WORD + len(alphabet), ORDER)
        return cls(words, Speller(listed, alphabet, trigram, float(log_share)))

    @classmethod
    def without_spelling(cls, tokens: pa.Array) -> Self:
        """An unknown word costs `<unk>` and no more."""
        ids, keys = (
            np.arange(len(tokens)),
            word_keys(*string_buffers(tokens.cast(pa.large_string()))),
        )
        arrays = [
            hash_table(WORD, keys, ids, ids),
            *(np.zeros(0, t) for t in (LISTED_WORD, np.int32, SLOT)),
        ]
        for array in arrays:
            array.flags.writeable = False  # Like mapped ones, so that kernels are compiled once.
        words, listed, alphabet, slots = arrays
        return cls(words, Speller(listed, alphabet, NgramScorer(slots, 0, ORDER), 0.0))

    @classmethod
    def fit(cls, vocabulary: Vocabulary, rare: pa.Table | None, rules: TextRules) -> Self:
        tokens, none = vocabulary.tokens.cast(pa.large_string()), _WORD_COUNTS.empty_table()
        is_han = as_numpy(pc.match_substring_regex(tokens, r"\p{Han}"))
        is_chinese = rules.tokenizer == "jieba" and is_han.mean() >= CHINESE_SHARE
        speller = Speller.fit(
            tokens[FIRST_WORD:],
            none if rare is None else rare.cast(_WORD_COUNTS),
            dictionary_words() if is_chinese else none,
        )
        folded = {}
        if rules.normalize and rules.tokenizer != "whitespace":
            folded = _one_width(vocabulary, int(vocabulary.counts[is_han].sum()))
        # A mark that the vocabulary lacks comes after its tokens, with the id of `<unk>`.
        marks = [mark for mark in folded if vocabulary.ids([mark])[0] == UNK]
        tokens = pa.concat_arrays([tokens, pa.array(marks, tokens.type)])
        ids = np.pad(np.arange(len(vocabulary)), (0, len(marks)), constant_values=UNK)
        in_chinese = ids.copy()
        in_chinese[as_numpy(pc.index_in(pa.array(folded, tokens.type), tokens))] = [
            *folded.values()
        ]
        return cls(hash_table(WORD, word_keys(*string_buffers(tokens)), ids, in_chinese), speller)


def _one_width(vocabulary: Vocabulary, han_tokens: int) -> dict[str, int]:
    """For both widths of each mark, the id of the one that this corpus writes in Chinese."""
    narrow, wide = vocabulary.ids(list(NARROW_MARKS)), vocabulary.ids(list(WIDE_MARKS))
    narrow_commas, wide_commas = (vocabulary.counts[i] * (i != UNK) for i in (narrow[0], wide[0]))
    # Narrow commas may be commoner just because most of the corpus is English.
    is_wide = wide_commas >= min(narrow_commas, han_tokens / 50)
    first, second = (wide, narrow) if is_wide else (narrow, wide)
    ids = np.where(first != UNK, first, second).tolist()
    return {mark: id_ for mark, id_ in zip(NARROW_MARKS + WIDE_MARKS, ids * 2, strict=True) if id_}


class EncodedTexts(NamedTuple):
    """Texts, with an entry for each token and each `</s>`."""

    ids: np.ndarray
    spelling: np.ndarray
    """The log probability that an `<unk>` is this word, and 0 for a word of the vocabulary."""
    chars: np.ndarray
    offsets: np.ndarray
    """Where each text starts."""
    unknown: np.ndarray
    """An `UNKNOWN_WORD` for each `<unk>` among the ids."""


@kernel
def encode(lexicon: Lexicon, tokens: TokenBuffers) -> EncodedTexts:
    (words, speller), (data, offsets, sentence_offsets, record_offsets) = lexicon, tokens
    keys = word_keys(data, offsets)
    size = len(keys) + len(sentence_offsets) - 1
    ids, spelling, chars = np.empty(size, np.int32), np.zeros(size), np.zeros(size, np.int32)
    unknown, unknowns = np.empty(len(keys), UNKNOWN_WORD), 0
    for sentence in range(len(sentence_offsets) - 1):
        first, end = sentence_offsets[sentence], sentence_offsets[sentence + 1]
        is_chinese = _has_han(data, offsets[first], offsets[end])
        for token in range(first, end):
            prefetch(words, home(words, keys[min(token + AHEAD, len(keys) - 1)]))
            at, slot = token + sentence, words[find(words, keys[token])]
            ids[at] = slot.id_in_chinese if is_chinese else slot.id
            chars[at] = _count_chars(data, offsets[token], offsets[token + 1])
            if ids[at] != UNK:
                continue
            word, unknowns = unknown[unknowns], unknowns + 1
            word.key = 0
            if slot.key == 0 or slot.id_in_chinese != UNK:  # Not `<unk>` itself.
                spelling[at] = spell(speller, keys[token], data, offsets[token : token + 2])
                word.key, word.spelling = keys[token], spelling[at]
                word.first, word.last = ends_of(data, offsets[token], offsets[token + 1])
        ids[end + sentence] = EOS
    starts = np.empty_like(record_offsets)
    for record, sentence in enumerate(record_offsets):
        starts[record] = sentence_offsets[sentence] + sentence
    return EncodedTexts(ids, spelling, chars, starts, unknown[:unknowns])


@kernel
def stream_of(texts: EncodedTexts, opens: np.ndarray) -> np.ndarray:
    """The ids as models read them, with `<s>` before each text that `opens` a document."""
    stream, size = np.empty(len(texts.ids) + len(opens), np.int32), 0
    for text in range(len(opens)):
        start, end = texts.offsets[text], texts.offsets[text + 1]
        if opens[text] and start < end:
            stream[size], size = BOS, size + 1
        for at in range(start, end):
            stream[size], size = texts.ids[at], size + 1
    return stream[:size]


@inline
def _has_han(data: np.ndarray, start: int, end: int) -> bool:
    while start < end and not _FIRST_HAN_BYTE <= data[start] <= _LAST_HAN_BYTE:
        start += 1
    return start < end


@inline
def _count_chars(data: np.ndarray, start: int, end: int) -> int:
    """Less the spaces that the token holds."""
    count = recent = 0
    for at in range(start, end):
        recent = (recent << 8 | data[np.uint64(at)]) & 0xFFFFFF
        count += (recent & 0xC0 != 0x80) - (recent == _SPACE_BYTES)
    return count

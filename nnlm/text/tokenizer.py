"""Strings in, tokens out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.strings import string_buffers
from nnlm.errors import NnlmError
from nnlm.ids.special import BOS, EOS, SPECIAL_TOKENS, TOKEN_SPACE, UNK
from nnlm.text import lexicon
from nnlm.text.characters import SEGMENTED_CHARS, character_kinds
from nnlm.text.learned import LearnedWords
from nnlm.text.normalize import normalize_words, normalized_chars
from nnlm.text.numbering import numbered
from nnlm.text.respelling import Respeller
from nnlm.text.rules import Entry, TextRules
from nnlm.text.steps import (
    NORMALIZED,
    PRETOKENIZED,
    SEGMENTED_BY_JIEBA,
    SPLIT_INTO_SENTENCES,
    WHOLE_LINKS,
    Steps,
    cut_chars,
)
from nnlm.text.tokens import Tokens
from nnlm.text.trie import SLOT, build_trie
from nnlm.text.utf8 import decode

type Texts = pa.Array | pa.ChunkedArray | Sequence[str]
# The kernels' arrays for this much text stay in the processor's cache.
BATCH_BYTES = 1 << 17
_NO_TRIE, _NO_HMM = np.zeros(0, SLOT), np.zeros((0, 0))
_MARKS = [SPECIAL_TOKENS[BOS], SPECIAL_TOKENS[EOS]]
_JIEBA_CAN_MATCH = re.compile(f"[{SEGMENTED_CHARS}]+").fullmatch


class Tokenizer:
    """Cuts text as the `text` settings say, which it takes as keyword arguments.

    So `Tokenizer(user_dict="dict.txt", lowercase=True)` adds a dictionary and lowers the case. With
    `normalize=False` it gives the tokens of `jieba.lcut`, less white space.
    """

    def __init__(self, rules: TextRules | None = None, /, **settings: Any) -> None:
        if rules is None:
            from nnlm.settings.corpus import TextSettings

            if settings.get("learn_words"):
                raise NnlmError("Words are learned by a run. Use its `tokenizer`.")
            rules = TextRules.from_settings(TextSettings.checked(settings, prefix="text"))
        elif not isinstance(rules, TextRules):
            raise TypeError(
                'Give settings by name, such as user_dict="dict.txt". For the tokenizer of a run, '
                "use nnlm.load(OUT).tokenizer."
            )
        self.rules = rules
        self._kinds = character_kinds()
        self._pretokenized = rules.tokenizer == "whitespace"
        self._normalizes = rules.normalize and not self._pretokenized
        self._converter = simplifier() if rules.simplify else None
        is_jieba = rules.tokenizer == "jieba"
        self.steps = Steps(
            PRETOKENIZED * self._pretokenized
            | NORMALIZED * self._normalizes
            | SEGMENTED_BY_JIEBA * is_jieba
            | WHOLE_LINKS * rules.links
            | SPLIT_INTO_SENTENCES * (rules.sentences and not self._pretokenized),
            self._kinds,
            *(self._dictionaries() if is_jieba else (_NO_TRIE, _NO_HMM, _NO_TRIE)),
        )
        self._removed = self._words_to_remove()
        self._learned = LearnedWords(rules.learned_words) if rules.learned_words else None
        self._respeller = None
        if rules.lexicon or rules.speech:
            self._respeller = Respeller(self._spellings, is_speech=rules.speech)

    @property
    def is_compiled(self) -> bool:
        """Whether `steps` is all that it does to a text that does not spell out a sentence mark."""
        changes = self.rules.lowercase, self.rules.simplify, self.rules.stopwords
        return not (any(changes) or self._respeller or self._learned)

    def cut(self, texts: Texts) -> pa.Array:
        """The tokens of each text in a list or an Arrow array, as an Arrow `list<string>`.

        `.to_pylist()` makes Python lists of them.
        """
        lists = []
        for tokens in self.cut_batches(texts, sentences=False):
            offsets = tokens.record_token_offsets.astype(np.int32)
            lists.append(pa.ListArray.from_arrays(offsets, tokens.values.cast(pa.string())))
        return pa.concat_arrays(lists)

    def cut_batches(self, texts: Texts, *, sentences: bool = True) -> Iterator[Tokens]:
        """The tokens as strings, for some of the texts at a time."""
        for batch in self._batches(texts):
            tokens = self._cut_batch(batch, sentences=sentences)
            if self.rules.lowercase:
                tokens = replace(tokens, values=pc.utf8_lower(tokens.values))
            if len(self._removed):
                tokens = tokens.keep(self._stays(tokens.values))
            yield self._finished(tokens)

    def encode(self, texts: Texts) -> tuple[Tokens, int]:
        """Dictionary-encoded tokens, and how many stop words were taken out."""
        tokens = Tokens.concatenate([self._cut_batch(batch) for batch in self._batches(texts)])
        encoded = numbered(tokens.values)
        if self.rules.lowercase:
            lowered = pc.utf8_lower(encoded.dictionary).dictionary_encode()
            indices = lowered.indices.take(encoded.indices)
            encoded = pa.DictionaryArray.from_arrays(indices, lowered.dictionary)
        tokens = replace(tokens, values=encoded)
        stays = self._stays(encoded.dictionary)
        removed = 0
        if not stays.all():
            indices = encoded.indices.to_numpy()
            tokens = tokens.keep(stays[indices])
            is_mark = pc.is_in(encoded.dictionary, pa.array(_MARKS)).to_numpy(zero_copy_only=False)
            removed = int((~stays & ~is_mark)[indices].sum())
        return self._finished(tokens), removed

    def entries_without_effect(self) -> list[str]:
        """The user's words that, even standing alone, do not come out as one token."""
        words = [word for word, frequency in self.rules.user_dict if frequency != 0]
        tokens = Tokens.concatenate([self._cut_batch(batch) for batch in self._batches(words)])
        return [words[i] for i in np.flatnonzero(np.diff(tokens.record_token_offsets) != 1)]

    def _finished(self, tokens: Tokens) -> Tokens:
        tokens = self._respeller(tokens) if self._respeller else tokens
        return self._learned.join(tokens) if self._learned else tokens

    def _cut_batch(self, texts: pa.Array, *, sentences: bool = True) -> Tokens:
        chars = normalized_chars(texts) if self._normalizes else decode(*string_buffers(texts))
        chosen = self.steps.chosen if sentences else self.steps.chosen & ~SPLIT_INTO_SENTENCES
        return Tokens.of(cut_chars(chars, Steps(chosen, *self.steps[1:])))

    def _batches(self, texts: Texts) -> Iterator[pa.Array]:
        if isinstance(texts, str):
            raise TypeError("Give a list of texts, not one string.")
        if not isinstance(texts, pa.Array | pa.ChunkedArray):
            texts = pa.array(texts, pa.large_string())
        for chunk in getattr(texts, "chunks", [texts]) or [pa.array([], pa.string())]:
            chunk = chunk.cast(pa.large_string())
            chunk = chunk.fill_null("") if chunk.null_count else chunk
            starts = string_buffers(chunk)[1][:-1] // BATCH_BYTES
            for start, end in pairwise([0, *np.flatnonzero(np.diff(starts)) + 1, len(chunk)]):
                batch = chunk[start:end]
                if self._converter:
                    batch = pa.array(self._simplified(batch.to_pylist()), pa.large_string())
                if self.rules.speech:
                    from nnlm.text.speech import spoken

                    batch = pa.array(map(spoken, batch.to_pylist()), pa.large_string())
                yield batch

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each word of the lexicon, by how it is written there and how it stands in cut text."""
        if not (words := self.rules.words):
            return {}
        spellings = dict(zip([*self._spelled(words), *words], words * 2, strict=True))
        return spellings | dict.fromkeys(
            [SPECIAL_TOKENS[UNK], self.rules.unknown_word], SPECIAL_TOKENS[UNK]
        )

    def _closed_dictionaries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        words, terms = list[str](), list[str]()
        for word in filter(None, self._spellings):
            (words if _JIEBA_CAN_MATCH(word) else terms).append(word)
        sealed = build_trie(terms, np.zeros(len(terms)))
        return lexicon.closed_trie(words or ["0"], self.rules.user_dict), _NO_HMM, sealed

    def _dictionaries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if self.rules.lexicon:
            return self._closed_dictionaries()
        spelled = self._spelled([entry.word for entry in self.rules.user_dict])
        entries, terms = [], []
        for word, (_, frequency) in zip(spelled, self.rules.user_dict, strict=True):
            if _JIEBA_CAN_MATCH(word) or (word and not self._normalizes):
                entries.append(Entry(word, frequency))
            elif word and frequency != 0:
                terms.append(word)
        sealed = build_trie(terms, np.zeros(len(terms))) if terms else _NO_TRIE
        return lexicon.word_trie(entries), lexicon.hmm_table(), sealed

    def _words_to_remove(self) -> pa.Array:
        words = [
            word.replace(" ", TOKEN_SPACE) for word in self._spelled(list(self.rules.stopwords))
        ]
        if self._pretokenized:
            words += _MARKS
        removed = pa.array(words, pa.large_string())
        return pc.utf8_lower(removed) if self.rules.lowercase else removed

    def _stays(self, words: pa.Array) -> np.ndarray:
        return ~pc.is_in(words, self._removed).to_numpy(zero_copy_only=False)

    def _spelled(self, words: list[str]) -> list[str]:
        """The user's words as they would stand in the text by the time it is cut."""
        words = self._simplified(words)
        return normalize_words(words) if self._normalizes and words else words

    def _simplified(self, texts: list[str]) -> list[str]:
        if not self._converter:
            return texts
        # OpenCC takes NUL for the end of the text.
        return [self._converter.convert(text.replace("\0", " ")) for text in texts]


@lru_cache(maxsize=2)
def tokenizer_for(rules: TextRules) -> Tokenizer:
    """One tokenizer for all the tasks of a worker that have the same rules."""
    return Tokenizer(rules)


def simplifier() -> Any:
    import opencc

    return opencc.OpenCC("t2s")

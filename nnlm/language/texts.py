"""From texts as programs give them to what a run's models read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.errors import NnlmError
from nnlm.ids.special import TOKEN_SPACE
from nnlm.language.lexicon import EncodedTexts, Lexicon, encode, stream_of
from nnlm.language.scoring import Scorer
from nnlm.store.record import Built
from nnlm.store.results import RareWords, Tokenized, Vocab
from nnlm.text.rules import TextRules
from nnlm.text.tokenizer import Tokenizer, tokenizer_for
from nnlm.text.tokens import Tokens

Text = str | Sequence[str]
"""A string, or the tokens of one sentence."""

TEXTS_PER_BATCH = 20_000


@dataclass(frozen=True)
class Reader:
    """Reads text as one run's models do."""

    tokenizer: Tokenizer
    lexicon: Lexicon

    @classmethod
    def open(
        cls, corpus: Built[Tokenized], vocab: Built[Vocab], rare: Built[RareWords] | None
    ) -> Self:
        rules = TextRules.read(corpus.folder)
        return cls(tokenizer_for(rules), Lexicon.open(vocab, rare, rules))

    @cached_property
    def pretokenized(self) -> Tokenizer:
        return Tokenizer(replace(self.tokenizer.rules, tokenizer="whitespace"))

    def cut(self, texts: Iterable[Text | None]) -> Iterator[Tokens]:
        """The tokens of some of the texts at a time."""
        if isinstance(texts, pa.Array | pa.ChunkedArray):
            is_listed = hasattr(texts.type, "value_field")
            yield from (self._cut_lists if is_listed else self.tokenizer.cut_batches)(texts)
            return
        if hasattr(texts, "columns") or isinstance(texts, Mapping):
            raise NnlmError("Give the column that holds the texts, not the whole table.")
        texts = iter(texts)
        while batch := list(islice(texts, TEXTS_PER_BATCH)):
            for kind, alike in groupby(batch, type):
                if issubclass(kind, list | tuple | np.ndarray):
                    yield from self._cut_lists(pa.array(alike, pa.list_(pa.string())))
                else:
                    yield from self.tokenizer.cut_batches(
                        pa.array(list(alike), pa.large_string(), from_pandas=kind is float)
                    )

    def _cut_lists(self, lists: Any) -> Iterator[Tokens]:
        for chunk in getattr(lists, "chunks", [lists]):
            chunk = chunk.cast(pa.list_(pa.string()))
            stripped = pc.utf8_trim_whitespace(chunk.values.fill_null(""))
            tokens = pc.replace_substring(stripped, " ", TOKEN_SPACE)
            lines = pc.binary_join(pa.ListArray.from_arrays(chunk.offsets, tokens), " ")
            yield from self.pretokenized.cut_batches(lines)

    def encode(self, tokens: Tokens) -> EncodedTexts:
        return encode(self.lexicon, tokens.buffers)

    def read(self, texts: Iterable[Text]) -> EncodedTexts:
        """At least one text, and no more than memory holds."""
        return self.encode(Tokens.concatenate(list(self.cut(texts))))


def separately(texts: EncodedTexts) -> np.ndarray:
    """The stream in which each text is a document."""
    return stream_of(texts, np.ones(len(texts.offsets) - 1, bool))


def each_alone(scorer: Scorer, texts: EncodedTexts, *, bos: bool = True) -> np.ndarray:
    """The model's log probabilities of the ids, with each text as a document."""
    return scorer.log_probs(separately(texts), bos=bos, unknown=texts.unknown)

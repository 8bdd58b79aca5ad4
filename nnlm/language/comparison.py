"""The text on which several runs can be compared: held out by one, and trained on by none."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nnlm.language.held_out import Corpus, without_seen
from nnlm.language.lexicon import EncodedTexts
from nnlm.language.texts import Reader
from nnlm.text.joining import join_tokens
from nnlm.text.rules import TextRules
from nnlm.text.tokens import Tokens

# Each of these makes a text easier before it is scored.
_EASING = ("stopwords", "lowercase", "simplify", "speech")
# On fewer, the choice of text can outweigh the difference between two models.
ENOUGH_CHARS = 2000


@dataclass(frozen=True)
class Contender:
    reader: Reader
    corpus: Corpus

    @property
    def rules(self) -> TextRules:
        return self.reader.tokenizer.rules


@dataclass(frozen=True)
class SharedText:
    tokens: Tokens
    rules: TextRules
    """Those that cut it."""

    @property
    def chars(self) -> int:
        return pc.sum(pc.utf8_length(self.tokens.values)).as_py() or 0

    def read_by(self, reader: Reader) -> EncodedTexts:
        """A text for each passage."""
        if reader.tokenizer.rules == self.rules:
            return reader.encode(self.tokens)
        tokens = self.tokens.values.to_pylist()
        sentences = [
            join_tokens(tokens[start:end], self.rules)
            for start, end in pairwise(self.tokens.sentence_offsets.tolist())
        ]
        passages = pairwise(self.tokens.record_offsets.tolist())
        return reader.read(["\n".join(sentences[start:end]) for start, end in passages])


def unlike_text(rules: Sequence[TextRules]) -> list[str]:
    """The settings through which these runs do not score the same characters of a text."""
    return [f"text.{name}" for name in _EASING if len({getattr(r, name) for r in rules}) > 1]


def shared_text(contenders: Sequence[Contender]) -> SharedText | None:
    """The first that is long enough of their test texts and validation texts, or the longest.

    Runs that cut their text otherwise hold out other documents, so little of that is left.
    """
    best = None
    # Characters do not tell where the spaces were, which a run of words needs to know.
    has_words = [each for each in contenders if each.rules.tokenizer != "char"]
    for holder in has_words or contenders:
        if holder.corpus.holdout and len({_sentence_rules(each.rules) for each in contenders}) > 1:
            continue  # Its sentences could not be found in the others' training text.
        if not (splits := holder.corpus.held_out()):
            continue
        text = Tokens.concatenate([splits[name] for name in ("test", "valid") if name in splits])
        is_seen = np.any([each.corpus.has_trained_on(text) for each in contenders], axis=0)
        is_test = np.arange(len(is_seen)) < len(splits.get("test", text).sentence_offsets) - 1
        for left_out in (is_seen | ~is_test, is_seen):
            found = SharedText(without_seen(text, left_out), holder.rules)
            if found.chars >= ENOUGH_CHARS:
                return found
            best = found if found.chars > (best.chars if best else 0) else best
    return best


def _sentence_rules(rules: TextRules) -> tuple[Any, ...]:
    is_pretokenized = rules.tokenizer == "whitespace"
    splitting = () if is_pretokenized else (rules.normalize, rules.sentences)
    return *splitting, *(getattr(rules, name) for name in _EASING)

"""One of a run's models with its way of reading: what gives a text its probability."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.arrays.compiled import kernel, with_first_arguments
from nnlm.arrays.ranking import highest
from nnlm.ids.ends import UNKNOWN_WORD
from nnlm.ids.special import BOS, EOS, LONGEST_CONTEXT, SPECIAL_TOKENS, UNK
from nnlm.language.figures import LN_10, Figures, as_row, as_score, as_table, figures_of, sum_texts
from nnlm.language.generation import continuation
from nnlm.language.lexicon import EncodedTexts, Lexicon, encode, stream_of
from nnlm.language.scoring import Scorer
from nnlm.language.texts import Reader, Text, each_alone
from nnlm.ngram.index import NgramScorer, score_stream
from nnlm.text.characters import NOT_NFC
from nnlm.text.joining import continued
from nnlm.text.normalize import fold
from nnlm.text.steps import NORMALIZED, Steps, cut_chars
from nnlm.text.tokens import Tokens
from nnlm.text.utf8 import decode

# A longer text gains nothing from being scored in one call.
SHORT_TEXT = 10_000


@dataclass(frozen=True)
class Scored:
    """A batch of texts."""

    tokens: Tokens
    texts: EncodedTexts
    log_probs: np.ndarray
    """The model's, of the ids."""
    eos: bool

    def sums(self) -> np.ndarray:
        return sum_texts(self.texts, self.log_probs, self.eos)

    def by_token(self) -> list[list[tuple[str, float]]]:
        """For each text, its tokens and each `</s>` with their log10 probabilities."""
        written = iter(self.tokens.values.to_pylist())
        names = [SPECIAL_TOKENS[EOS] if id_ == EOS else next(written) for id_ in self.texts.ids]
        log10_probs = ((self.log_probs + self.texts.spelling) / LN_10).tolist()
        scored = list(zip(names, log10_probs, strict=True))
        spans = pairwise(self.texts.offsets.tolist())
        return [scored[start : max(end - (not self.eos), start)] for start, end in spans]


class Document:
    """The end of a document so far, which is the context of the texts that go on with it."""

    def __init__(self) -> None:
        self._before = np.array([BOS], np.int32)
        self._unknown = np.empty(0, UNKNOWN_WORD)

    def log_probs(self, scorer: Scorer, texts: EncodedTexts) -> np.ndarray:
        stream = np.concatenate([self._before, texts.ids])
        targets = np.arange(len(stream)) >= len(self._before)
        self._before = stream[-LONGEST_CONTEXT:]
        unknown = np.concatenate([self._unknown, texts.unknown])
        self._unknown = unknown[len(unknown) - np.count_nonzero(self._before == UNK) :]
        return scorer.log_probs(stream, targets, unknown=unknown)


class LanguageModel:
    def __init__(self, reader: Reader, scorer: Scorer) -> None:
        self.reader, self.scorer = reader, scorer
        is_compiled = isinstance(scorer, NgramScorer) and reader.tokenizer.is_compiled
        self._tables = (reader.tokenizer.steps, reader.lexicon, scorer) if is_compiled else ()

    @cached_property
    def _score_one(self) -> Callable[..., Figures]:
        return with_first_arguments(_score_one, self._tables, rest=(b"", True, True))

    def score(
        self, texts: Iterable[Text], bos: bool, eos: bool, document: Document | None = None
    ) -> Iterator[Scored]:
        """Each text alone, or as the next of a document. Memory does not follow their number."""
        for tokens in self.reader.cut(texts):
            encoded = self.reader.encode(tokens)
            if document:
                log_probs = document.log_probs(self.scorer, encoded)
            else:
                log_probs = each_alone(self.scorer, encoded, bos=bos)
            yield Scored(tokens, encoded, log_probs, eos)

    def score_each(self, texts: Iterable[Text], bos: bool, eos: bool) -> pa.Table:
        if (figures := self._quick_figures(texts, bos, eos)) and figures[4] > figures[5]:
            return as_row(figures)
        sums = [scored.sums() for scored in self.score(texts, bos, eos)]
        return as_table(np.concatenate([np.empty((0, 5)), *sums]))

    def quick_score(self, texts: Iterable[Text], bos: bool, eos: bool) -> Any:
        """The score of one short string in a list, if one kernel can give it."""
        return (figures := self._quick_figures(texts, bos, eos)) and as_score(figures)

    def _quick_figures(self, texts: Any, bos: bool, eos: bool) -> Figures | None:
        if not (self._tables and type(texts) is list and len(texts) == 1):
            return None
        if type(text := texts[0]) is not str or len(text) > SHORT_TEXT or "s>" in text:
            return None
        figures = self._score_one(text.encode(), bos, eos)
        return figures if figures[4] else None

    def predict(self, text: Text, k: int | None) -> tuple[np.ndarray, list[float]]:
        """The likeliest ids, and their probabilities."""
        log_probs = self.scorer.next_log_probs(*self._start(text))
        ids = np.delete(np.arange(len(log_probs)), BOS if k is None else [UNK, BOS])
        best = ids[highest(log_probs[ids], k)]
        return best, np.exp(log_probs[best]).tolist()

    def generate(self, text: str, words: pa.Array, seed: int | None) -> str:
        ids = np.array(continuation(self.scorer, *self._start(text), seed), np.int32)
        return continued(text, words.take(ids).to_pylist(), self.reader.tokenizer.rules)

    def _start(self, text: Text) -> tuple[np.ndarray, np.ndarray]:
        """The text as the start of a document. Its last sentence goes on, unless a line ends."""
        read = self.reader.read([text])
        ids = read.ids if isinstance(text, str) and text.endswith("\n") else read.ids[:-1]
        return np.append(np.int32(BOS), ids), read.unknown


@kernel
def _score_one(
    steps: Steps, lexicon: Lexicon, model: NgramScorer, text: bytes, bos: bool, eos: bool
) -> Figures:
    """All steps in one call, since for one sentence the calls take longer than the steps.

    It counts no token in a text that Python must compose first.
    """
    chars = decode(np.frombuffer(text, np.uint8), np.array([0, len(text)]))
    if steps.chosen & NORMALIZED:
        chars, seen = fold(chars, steps.kinds)
        if seen & NOT_NFC:
            return figures_of(np.zeros(5))
    texts = encode(lexicon, cut_chars(chars, steps))
    log_probs = score_stream(model, stream_of(texts, np.ones(1, np.bool_)), bos)
    return figures_of(sum_texts(texts, log_probs, eos)[0])

"""Queries on a run's language models: scoring text and predicting the next word."""

import math
import os
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby, islice
from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.arrays.ranking import highest
from nnlm.arrays.spans import spread
from nnlm.errors import NnlmError
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, LONGEST_CONTEXT, UNK
from nnlm.language.scoring import DEFAULT_MIX_WEIGHT, MODELS, MixScorer, Perplexity, Scorer
from nnlm.queries.tables import Tables
from nnlm.store.results import Evaluation, NeuralModel, NgramModel
from nnlm.store.tables import as_numpy

LINES_PER_BATCH = 100_000


class LanguageQueries(Tables):
    def score(
        self, lines: str | Iterable[str], model: str | None = None, *, per_line: bool = False
    ) -> dict[str, Any]:
        """The perplexity of these lines, taken as the lines of a file would be."""
        lines = iter(lines.splitlines() if isinstance(lines, str) else lines)
        score = _Score(self, self.scorer(model), per_line)
        is_one_document, first = self.settings["input.document"] == "file", 1
        while batch := list(islice(lines, LINES_PER_BATCH)):
            score.add(
                pa.array(batch, pa.large_string()), first + np.arange(len(batch)), is_one_document
            )
            first += len(batch)
        return score.figures()

    def score_file(
        self, place: str | os.PathLike[str], model: str | None = None, *, per_line: bool = False
    ) -> dict[str, Any]:
        """The same for a file, folder or pattern, read with the run's own `input` settings."""
        from nnlm.corpus.serial import SerialReader

        reader = SerialReader(self.settings)
        score = _Score(self, self.scorer(model), per_line)
        for file in reader.files(os.fspath(place)):
            for _, batches in groupby(reader.read(file), lambda batch: batch.source):
                score.before = None
                for batch in batches:
                    score.add(batch.texts, batch.lines, batch.is_one_document)
        set_aside = reader.finish()
        return score.figures() | set_aside

    def predict(
        self, text: str, model: str | None = None, k: int | None = 10
    ) -> list[tuple[str, float]]:
        """The likeliest tokens after `text`, taken as the start of a document; all if k is None."""
        stream = self.encode([text]).stream()
        stream = stream if text.endswith("\n") else stream[:-1]  # The last sentence goes on.
        log_probs = self.scorer(model).next_log_probs(
            stream if len(stream) else np.array([BOS], np.int32)
        )
        ids = np.delete(np.arange(len(log_probs)), BOS)
        best = ids[highest(log_probs[ids], k)]
        tokens = self.vocabulary.tokens.take(best).to_pylist()
        return list(zip(tokens, np.exp(log_probs[best]).tolist(), strict=True))

    def encode(self, texts: Any) -> Sentences:
        """Each text as a document of ids, numbered by its place."""
        tokens, _ = self.tokenizer.encode(texts)
        ids = self.vocabulary.ids(tokens.values.dictionary)[as_numpy(tokens.values.indices)]
        doc_ids = spread(np.arange(len(texts)), tokens.record_offsets)
        return Sentences(ids, tokens.sentence_offsets, doc_ids, np.diff(doc_ids, prepend=-1) != 0)

    def scorer(self, model: str | None = None) -> Scorer:
        """By default the best model that the run has."""
        if model is None:
            ngram, neural = self.stages.find(NgramModel), self.stages.find(NeuralModel)
            model = "ngram" if not neural else "mix" if ngram else "nnlm"
        if model not in MODELS:
            raise NnlmError(f"There is no model {model!r}. Choose one of {', '.join(MODELS)}.")
        if model != "mix":
            return self._ngram if model == "ngram" else self._neural
        fitted = (measured := self.stages.find(Evaluation)) and measured.result.mix_weight
        return MixScorer(self._ngram, self._neural, fitted or DEFAULT_MIX_WEIGHT)

    @cached_property
    def _ngram(self) -> Scorer:
        from nnlm.ngram.lookup import open_scorer

        return open_scorer(self.stages.need(NgramModel))

    @cached_property
    def _neural(self) -> Scorer:
        model = self.stages.need(NeuralModel)
        from nnlm.neural.scoring import NeuralScorer

        return NeuralScorer(model.folder)


class _Score:
    """Scores text a batch at a time, so that memory does not follow its length."""

    def __init__(self, run: LanguageQueries, scorer: Scorer, per_line: bool) -> None:
        self._run, self._scorer, self._total = run, scorer, Perplexity()
        self._lines: list[dict[str, Any]] | None = [] if per_line else None
        self.before: np.ndarray | None = None
        """The end of the document that the next batch goes on with."""

    def add(self, texts: Any, lines: np.ndarray, is_one_document: bool) -> None:
        sentences = self._run.encode(texts)
        if not len(sentences):
            return
        if is_one_document:
            sentences.opens[:] = False
            sentences.opens[0] = self.before is None
        stream = sentences.stream()
        ids, targets = stream[stream != BOS], None
        if self.before is not None:
            stream = np.concatenate([self.before, stream])
            targets = np.arange(len(stream)) >= len(self.before)
        log_probs = self._scorer.log_probs(stream, targets)
        self.before = stream[-LONGEST_CONTEXT:] if is_one_document else None
        self._total.add(ids, log_probs)
        if self._lines is not None:
            self._lines += _per_line(lines[sentences.per_token(sentences.doc_ids)], ids, log_probs)

    def figures(self) -> dict[str, Any]:
        if not self._total.tokens:
            raise NnlmError("There is no text to score.")
        return self._total.figures() | ({} if self._lines is None else {"lines": self._lines})


def _per_line(lines: np.ndarray, ids: np.ndarray, log_probs: np.ndarray) -> list[dict[str, Any]]:
    starts = np.flatnonzero(np.diff(lines, prepend=-1))
    columns = {
        "line": lines[starts],
        "log10_prob": np.add.reduceat(log_probs, starts, dtype=np.float64) / math.log(10),
        "tokens": np.diff(starts, append=len(lines)),
        "oov": np.add.reduceat(ids == UNK, starts, dtype=np.int64),
    }
    return pa.table(columns).to_pylist()

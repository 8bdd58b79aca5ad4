"""The quality gate: what speaks against publishing a run, by fixed limits and beside the last.

Two runs' own figures cannot be compared: their held-out texts differ, and a smaller vocabulary
makes perplexity lower. So both score this run's held-out text, on the words that both know.
"""

import logging
import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from jobs.graph import CUTTING
from jobs.stage import Work
from jobs.stages.evaluate import HeldOut, held_out_texts, scorers_for
from jobs.tokenizing.corpus import PartGroup
from nnlm.corpus.holdout import SPLITS
from nnlm.ids.special import BOS, EOS, FIRST_WORD, UNK
from nnlm.ids.vocabulary import Vocabulary, cached_vocabulary
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.record import Builds
from nnlm.store.results import (
    Encoded,
    Evaluation,
    NeuralModel,
    NgramModel,
    Repeats,
    Tokenized,
    VectorScore,
    Vocab,
)
from nnlm.store.runs import PublishedRun
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors
from nnlm.vectors.evaluation import evaluate_files

# Where few words are unknown, a handful more would count as a large rise.
OOV_RATE_SLACK = 0.001
_NO_TEXT = "There is no held-out text to judge by: set input.test or input.holdout."

logger = logging.getLogger(__name__)


def find_faults(work: Work, run: Builds, previous: PublishedRun | None) -> list[str]:
    gate, measured = work.settings.gate, run.need(Evaluation).result
    texts = dict(held_out_texts(run.need(Encoded), run.need(Repeats)))
    split = "test" if "test" in texts else "valid"
    compares = previous is not None and gate.max_regression is not None
    if not texts and (compares or gate.max_perplexity or gate.max_oov_rate is not None):
        return [_NO_TEXT]
    faults = [*_perplexity_limit(work, measured, split), *_vector_limit(work, measured)]
    if gate.max_oov_rate is not None and (rate := _oov_rate(texts[split])) > gate.max_oov_rate:
        faults.append(f"{rate:.2%} of words are unknown, above gate.max_oov_rate.")
    if previous and gate.max_regression is not None and previous.stages.find(Vocab):
        faults += _regressions(work, run, previous, split, texts[split], gate.max_regression)
    return faults


def _oov_rate(text: HeldOut) -> float:
    return float(np.mean(text.stream[text.targets] == UNK))


def _perplexity_limit(work: Work, measured: Evaluation, split: str) -> Iterator[str]:
    if limit := work.settings.gate.max_perplexity:
        models = measured.perplexity.get(split, {})
        if not models:
            yield "gate.max_perplexity is set, but this run has no language model."
        elif (best := min(score["perplexity"] or math.inf for score in models.values())) > limit:
            yield f"The best perplexity is {best:,.1f}, above gate.max_perplexity."


def _vector_limit(work: Work, measured: Evaluation) -> Iterator[str]:
    if (limit := work.settings.gate.min_vector_score) is None:
        return
    if not measured.vectors:
        yield "gate.min_vector_score needs vectors, and evaluate.similarity or evaluate.analogy."
    for kind, scores in measured.vectors.items():
        for score in scores:
            if score["score"] is None or score["score"] < limit:
                value = "nothing" if score["score"] is None else f"{score['score']:.3f}"
                subject = f"{kind} vectors score {value} on {score['file']}"
                yield f"{subject}, below gate.min_vector_score."


def _regressions(
    work: Work, run: Builds, previous: PublishedRun, split: str, text: HeldOut, allowed: float
) -> Iterator[str]:
    before, now = Settings.of_run(previous), work.settings.by_key()
    if changed := [key for key in CUTTING if before[key] != now[key]]:
        yield f"{changed[0]} has changed, so run {previous.id} has other tokens to compare with."
        return
    earlier, groups = previous.stages, PartGroup.all(work, run.need(Tokenized))
    old_text = _in_vocabulary(work, groups, split, text, earlier.need(Vocab).folder)
    old_rate, rate = _oov_rate(old_text), _oov_rate(text)
    if rate > old_rate * (1 + allowed) + OOV_RATE_SLACK:
        yield f"Unknown words rose from {old_rate:.2%} to {rate:.2%} of the same text."
    for model, old, new in _perplexities(work, earlier, old_text, run, text):
        logger.info("Gate: %s perplexity on shared words was %.2f and is %.2f", model, old, new)
        if new > old * (1 + allowed):
            yield f"The {model} perplexity rose from {old:,.1f} to {new:,.1f} on the same words."
    for subject, old, new in _vector_scores(work, earlier, run):
        logger.info("Gate: the score of %s was %.3f and is %.3f", subject, old, new)
        if new < old - allowed * abs(old):
            yield f"The score of {subject} fell from {old:.3f} to {new:.3f} on the same words."


def _in_vocabulary(
    work: Work, groups: list[PartGroup], split: str, text: HeldOut, vocab: Location
) -> HeldOut:
    """The same text in another vocabulary's ids, so that each model sees the context it knows."""
    look_up = partial(_look_up, vocab, SPLITS.index(split))
    ids = work.cluster.map(look_up, groups, step="encoding for the previous run")
    stream = text.stream.copy()
    stream[(stream != BOS) & (stream != EOS)] = np.concatenate(ids)
    return HeldOut(stream, text.targets)


def _look_up(vocab: Location, split: int, group: PartGroup) -> np.ndarray:
    kept = [part.keep(splits == split) for _, part, splits in group.read()]
    return cached_vocabulary(vocab).ids(pa.chunked_array([p.words.take(p.ids) for p in kept]))


def _perplexities(
    work: Work, earlier: Builds, old_text: HeldOut, run: Builds, text: HeldOut
) -> Iterator[tuple[str, float, float]]:
    shared = text.targets & (text.stream != UNK) & (old_text.stream != UNK)
    old_scorers, scorers = (
        scorers_for(work.cluster, each.find(NgramModel), each.find(NeuralModel), stream)
        for each, stream in ((earlier, old_text.stream), (run, text.stream))
    )
    for model, scorer in scorers.items():
        if model in old_scorers:
            old = old_scorers[model].log_probs(old_text.stream, shared)
            new = scorer.log_probs(text.stream, shared)
            yield model, math.exp(-old.mean(dtype=float)), math.exp(-new.mean(dtype=float))


def _vector_scores(work: Work, earlier: Builds, run: Builds) -> Iterator[tuple[str, float, float]]:
    files = work.settings.evaluate
    vocabulary = Vocabulary.read(run.need(Vocab).folder)
    old_ids = Vocabulary.read(earlier.need(Vocab).folder).ids(vocabulary.tokens)
    ids = np.flatnonzero((old_ids != UNK) | (np.arange(len(old_ids)) < FIRST_WORD))
    shared = Vocabulary(
        pa.table({"token": vocabulary.tokens, "count": vocabulary.counts}).take(ids)
    )

    def scores(vectors: np.ndarray) -> list[VectorScore]:
        return evaluate_files(vectors, shared, files.similarity, files.analogy)

    for kind, stage in STAGE_OF_VECTORS.items():
        if (before := earlier.find(stage)) and (now := run.find(stage)):
            both = scores(read_vectors(before)[old_ids[ids]]), scores(read_vectors(now)[ids])
            for old, new in zip(*both, strict=True):
                if old["score"] is not None:
                    yield f"{kind} vectors on {old['file']}", old["score"], new["score"] or 0.0

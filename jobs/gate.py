"""The quality gate: what speaks against publishing a run, by fixed limits and beside the last."""

import logging
import math
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from jobs.stage import Work
from jobs.stages.evaluate import held_out_sentences
from jobs.verdict import Comparison
from nnlm.arrays.spans import spread
from nnlm.ids.special import FIRST_WORD, UNK
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.record import Builds, Built
from nnlm.store.results import (
    Encoded,
    Evaluation,
    Repeats,
    VectorScore,
    Vocab,
)
from nnlm.store.runs import PublishedRun
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors
from nnlm.vectors.evaluation import evaluate_files

_NO_TEXT = "There is no held-out text to judge by: set input.test or input.holdout."

logger = logging.getLogger(__name__)


def find_faults(
    work: Work,
    run: Builds,
    previous: PublishedRun | None,
    compare: Callable[[PublishedRun], Comparison],
) -> list[str]:
    gate, measured = work.settings.gate, run.need(Evaluation).result
    rates = dict(_oov_rates(run.need(Encoded), run.need(Repeats)))
    split = "test" if "test" in rates else "valid"
    compares = previous is not None and gate.max_regression is not None
    if not rates and (compares or gate.max_perplexity or gate.max_oov_rate is not None):
        return [_NO_TEXT]
    faults = [*_perplexity_limit(work, measured, split), *_vector_limit(work, measured)]
    if gate.max_oov_rate is not None and (rate := rates[split]) > gate.max_oov_rate:
        faults.append(f"{rate:.2%} of words are unknown, above gate.max_oov_rate.")
    if previous and gate.max_regression is not None and previous.stages.find(Vocab):
        faults += _model_regressions(compare(previous), gate.max_regression)
        faults += _vector_regressions(work, run, previous.stages, gate.max_regression)
    return faults


def _oov_rates(encoded: Built[Encoded], repeats: Built[Repeats]) -> Iterator[tuple[str, float]]:
    for split in ("valid", "test"):
        if encoded.result.shards[split]:
            text, is_new = held_out_sentences(encoded, repeats, split)
            if len(ids := text.ids[spread(is_new, text.offsets)]):
                yield split, np.count_nonzero(ids == UNK) / (len(ids) + is_new.sum())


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


def _model_regressions(models: Comparison, allowed: float) -> Iterator[str]:
    if models.obstacle:
        yield models.obstacle
    for shift in models.shifts:
        change = f"from {shift.before:.3f} to {shift.now:.3f} bits per character on {models.where}"
        logger.info("Gate: the %s model went %s", shift.model, change)
        if shift.now > shift.before * (1 + allowed) + shift.chance:
            yield f"The {shift.model} model rose {change}."


def _vector_regressions(work: Work, run: Builds, earlier: Builds, allowed: float) -> Iterator[str]:
    for subject, old, new in _vector_scores(work, earlier, run):
        logger.info("Gate: the score of %s was %.3f and is %.3f", subject, old, new)
        if new < old - allowed * abs(old):
            yield f"The score of {subject} fell from {old:.3f} to {new:.3f} on the same words."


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

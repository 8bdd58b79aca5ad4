"""The quality gate: what speaks against publishing a run, by fixed limits and beside the last.

Two runs' own figures cannot be compared: their held-out texts differ, and a smaller vocabulary
makes perplexity lower. So both score this run's held-out text, on the words that both know.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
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
from nnlm.store.location import Location
from nnlm.store.runs import PublishedRun
from nnlm.vectors.arrays import STAGE_OF_VECTORS, VECTORS_FILE, read_array
from nnlm.vectors.evaluation import evaluate_files

# Where few words are unknown, a handful more would count as a large rise.
OOV_RATE_SLACK = 0.001
_NO_TEXT = "There is no held-out text to judge by: set input.test or input.holdout."

logger = logging.getLogger(__name__)


def find_faults(work: Work, previous: PublishedRun | None) -> list[str]:
    """`work.inputs` are the stages of the new run."""
    gate, texts = work.settings.gate, dict(held_out_texts(work))
    split = "test" if "test" in texts else "valid"
    compares = previous is not None and gate.max_regression is not None
    if not texts and (compares or gate.max_perplexity or gate.max_oov_rate is not None):
        return [_NO_TEXT]
    faults = [*_perplexity_limit(work, split), *_vector_limit(work)]
    if gate.max_oov_rate is not None and (rate := _oov_rate(texts[split])) > gate.max_oov_rate:
        faults.append(f"{rate:.2%} of words are unknown, above gate.max_oov_rate.")
    if previous and gate.max_regression is not None and "vocab" in previous.stages:
        faults += _regressions(work, previous, split, texts[split], gate.max_regression)
    return faults


def _oov_rate(text: HeldOut) -> float:
    return float(np.mean(text.stream[text.targets] == UNK))


def _perplexity_limit(work: Work, split: str) -> Iterator[str]:
    if limit := work.settings.gate.max_perplexity:
        models = work.inputs["evaluate"].facts["perplexity"].get(split, {})
        if not models:
            yield "gate.max_perplexity is set, but this run has no language model."
        elif (best := min(score["perplexity"] or math.inf for score in models.values())) > limit:
            yield f"The best perplexity is {best:,.1f}, above gate.max_perplexity."


def _vector_limit(work: Work) -> Iterator[str]:
    if (limit := work.settings.gate.min_vector_score) is None:
        return
    by_kind = work.inputs["evaluate"].facts["vectors"]
    if not by_kind:
        yield "gate.min_vector_score needs vectors, and evaluate.similarity or evaluate.analogy."
    for kind, scores in by_kind.items():
        for score in scores:
            if score["score"] is None or score["score"] < limit:
                value = "nothing" if score["score"] is None else f"{score['score']:.3f}"
                subject = f"{kind} vectors score {value} on {score['file']}"
                yield f"{subject}, below gate.min_vector_score."


def _regressions(
    work: Work, previous: PublishedRun, split: str, text: HeldOut, allowed: float
) -> Iterator[str]:
    now = work.settings.by_key()
    if changed := [key for key in CUTTING if previous.settings.get(key) != now[key]]:
        yield f"{changed[0]} has changed, so run {previous.id} has other tokens to compare with."
        return
    earlier = replace(work, inputs=previous.stages)
    old_text = _in_vocabulary(work, split, text, previous.stages["vocab"].folder)
    old_rate, rate = _oov_rate(old_text), _oov_rate(text)
    if rate > old_rate * (1 + allowed) + OOV_RATE_SLACK:
        yield f"Unknown words rose from {old_rate:.2%} to {rate:.2%} of the same text."
    for model, old, new in _perplexities(earlier, old_text, work, text):
        logger.info("Gate: %s perplexity on shared words was %.2f and is %.2f", model, old, new)
        if new > old * (1 + allowed):
            yield f"The {model} perplexity rose from {old:,.1f} to {new:,.1f} on the same words."
    for subject, old, new in _vector_scores(earlier, work):
        logger.info("Gate: the score of %s was %.3f and is %.3f", subject, old, new)
        if new < old - allowed * abs(old):
            yield f"The score of {subject} fell from {old:.3f} to {new:.3f} on the same words."


def _in_vocabulary(work: Work, split: str, text: HeldOut, vocab: Location) -> HeldOut:
    """The same text in another vocabulary's ids, so that each model sees the context it knows."""
    look_up = partial(_look_up, vocab, SPLITS.index(split))
    ids = work.cluster.map(look_up, PartGroup.all(work), step="encoding for the previous run")
    stream = text.stream.copy()
    stream[(stream != BOS) & (stream != EOS)] = np.concatenate(ids)
    return HeldOut(stream, text.targets)


def _look_up(vocab: Location, split: int, group: PartGroup) -> np.ndarray:
    kept = [part.keep(splits == split) for _, part, splits in group.read()]
    return cached_vocabulary(vocab).ids(pa.chunked_array([p.words.take(p.ids) for p in kept]))


def _perplexities(
    earlier: Work, old_text: HeldOut, work: Work, text: HeldOut
) -> Iterator[tuple[str, float, float]]:
    shared = text.targets & (text.stream != UNK) & (old_text.stream != UNK)
    old_scorers = scorers_for(earlier, old_text.stream)
    for model, scorer in scorers_for(work, text.stream).items():
        if model in old_scorers:
            old = old_scorers[model].log_probs(old_text.stream, shared)
            new = scorer.log_probs(text.stream, shared)
            yield model, math.exp(-old.mean(dtype=float)), math.exp(-new.mean(dtype=float))


def _vector_scores(earlier: Work, work: Work) -> Iterator[tuple[str, float, float]]:
    files = work.settings.evaluate
    vocabulary = Vocabulary.read(work.inputs["vocab"].folder)
    old_ids = Vocabulary.read(earlier.inputs["vocab"].folder).ids(vocabulary.tokens)
    ids = np.flatnonzero((old_ids != UNK) | (np.arange(len(old_ids)) < FIRST_WORD))
    shared = Vocabulary(
        pa.table({"token": vocabulary.tokens, "count": vocabulary.counts}).take(ids)
    )

    def scores(run: Work, stage: str, rows: np.ndarray) -> list[dict]:
        vectors = read_array(run.inputs[stage].folder / VECTORS_FILE)[rows]
        return evaluate_files(vectors, shared, files.similarity, files.analogy)

    for kind, stage in STAGE_OF_VECTORS.items():
        if stage in earlier.inputs and stage in work.inputs:
            both = scores(earlier, stage, old_ids[ids]), scores(work, stage, ids)
            for old, new in zip(*both, strict=True):
                if old["score"] is not None:
                    yield f"{kind} vectors on {old['file']}", old["score"], new["score"] or 0.0

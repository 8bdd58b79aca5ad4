"""The closing summary of a run: what was read, what was built and where it is."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby

from jobs.arpa_summary import describe_arpa
from jobs.corpus_summary import describe_corpus
from jobs.filter_job import FilterOutcome
from jobs.filter_summary import describe_filter
from jobs.graph import STAGES
from jobs.pipeline import Outcome
from jobs.verdict import Verdict, has_other_text
from nnlm.store.layout import LATEST, REPORT_NAME, RUN_NAME
from nnlm.store.location import Location
from nnlm.store.record import Builds
from nnlm.store.results import Evaluation, NeuralModel, NgramCounts, NgramModel, Tokenized
from nnlm.store.runs import PublishedRun


def summarize(outcome: Outcome | FilterOutcome) -> str:
    if isinstance(outcome, FilterOutcome):
        return "\n".join(describe_filter(outcome))
    stages = outcome.run.stages
    corpus = describe_corpus(stages) if Tokenized.stage in stages else ()
    lines = [*corpus, *describe_models(stages), ""]
    if outcome.verdict:
        lines += [*_describe_verdict(outcome.verdict, stages), ""]
    return "\n".join([*lines, *_describe_outputs(outcome)])


def _describe_verdict(verdict: Verdict, stages: Builds) -> Iterator[str]:
    previous, models = verdict.previous, verdict.models
    yield f"Beside the previous run, {previous.id}:"
    for shift in models.shifts:
        figures = f"{shift.before:.3f} bits per character before, {shift.now:.3f} now"
        yield f"  The {shift.model} model is {shift.word}: {figures}."
    if models.shifts:
        yield f"  Scored on {models.where} ({models.chars:,} characters)."
    else:
        yield f"  {models.obstacle or 'The two have no language model in common to compare.'}"
    if has_other_text(stages, previous.stages):
        old, new = (each.need(Tokenized).result.tokens for each in (previous.stages, stages))
        yield f"  The tokenized text differs: {old:,} tokens before, {new:,} now."
    yield from (f"  {key} was {old}, and is {new}." for key, (old, new) in verdict.settings.items())
    if (report := _report(previous)) and (previous.folder / RUN_NAME).exists():
        yield f"  Its report: {report}"


def _report(run: PublishedRun) -> Location | None:
    return run.stages["report"].folder / REPORT_NAME if "report" in run.stages else None


def describe_models(stages: Builds) -> Iterator[str]:
    if ngram := stages.find(NgramModel):
        yield from _describe_ngram_model(ngram.result, stages.need(NgramCounts).result)
    yield from describe_arpa(stages)
    if neural := stages.find(NeuralModel):
        yield from _describe_neural_model(neural.result)
    if measured := stages.find(Evaluation):
        yield from _describe_evaluation(measured.result)


def _describe_evaluation(measured: Evaluation) -> Iterator[str]:
    for split, models in measured.perplexity.items():
        first, repeated = next(iter(models.values())), measured.repeated_share[split]
        note = f"; {repeated:.1%} left out as copies of training text" if repeated else ""
        bits = _listed({model: each["bits_per_char"] for model, each in models.items()}, ".3f")
        yield f"Bits per character on {split}: {bits} ({first['chars']:,} characters{note})."
        perplexities = _listed(
            {model: each["perplexity"] for model, each in models.items()}, ",.1f"
        )
        yield (
            f"Perplexity on {split}: {perplexities} "
            f"({first['tokens']:,} tokens, {first['oov_rate']:.1%} unknown)."
        )
    for file, judged in groupby(measured.pairs, lambda score: score["file"]):
        shares = {score["model"]: score["score"] or 0.0 for score in judged}
        yield f"The better text wins on {file}: {_listed(shares, '.1%')}."
    for kind, scores in measured.vectors.items():
        for score in scores:
            value = "nothing" if score["score"] is None else f"{score['score']:.3f}"
            covered = f"{score['covered']} of {score['total']} covered"
            yield f"{kind} vectors score {value} on {score['file']} ({covered})."


def _listed(by_model: Mapping[str, float | None], style: str) -> str:
    figures = {model: math.inf if value is None else value for model, value in by_model.items()}
    return ", ".join(f"{model} {value:{style}}" for model, value in figures.items())


def _describe_ngram_model(model: NgramModel, counted: NgramCounts) -> Iterator[str]:
    sizes = " + ".join(f"{rows:,}" for rows in model.rows)
    pruned = sum(counted.rows[1:]) - sum(model.rows[1:])
    note = f"; {pruned:,} more were pruned" if pruned > 0 else ""
    yield f"The {model.order}-gram model has {sizes} n-grams{note}."
    if orders := model.fallback_orders:
        listed = ", ".join(map(str, orders))
        yield f"Kneser-Ney discounts are undefined for order {listed}, so fixed ones stand in."


def _describe_neural_model(model: NeuralModel) -> Iterator[str]:
    layers = f" in {model.layers} layers of width {model.width}" if (model.layers or 0) > 1 else ""
    device = "GPU" if model.device == "cuda" else "CPU"
    speed = f"{model.tokens_per_second:,.0f} a second on the {device}"
    yield f"The neural model has {model.parameters:,} weights{layers}."
    yield f"It trained on {model.tokens:,} tokens, {speed}."
    if planned := model.cut_from_epochs:
        done = f"{model.epochs:.3g} of {planned:g} epochs"
        yield f"train.max_minutes cut training short, after {done}."


def _describe_outputs(outcome: Outcome) -> Iterator[str]:
    run = outcome.run
    root = run.folder.parent.parent
    if not outcome.is_latest:
        yield f"This is the run that was rolled back. To publish it: nnlm rollback {root} {run.id}"
    elif outcome.is_new:
        yield f"Published as {root / LATEST}"
    else:
        yield f"Nothing has changed, so {root / LATEST} stays as it was."
    yield f"Results in {run.folder}"
    for name, record in run.stages.items():
        if public := STAGES[name].public_name:
            took = f"built in {record.seconds:.1f} s" if name in outcome.built else "reused"
            size = _size(record.size)
            yield f"  {public + '/':<12}{size:>9}  {took:<18}{STAGES[name].summary}"
    yield from (f"Not in this run: {name} ({reason})." for name, reason in outcome.left_out.items())
    if outcome.on_request:
        place = root if outcome.is_latest else run.folder
        yield f"On request, with `nnlm export {place} FILE`: {', '.join(outcome.on_request)}."
    yield f"Log: {outcome.log}"
    if report := _report(run):
        yield f"Report: {report}"
    yield f"To look up words and compare runs in a browser: nnlm explore {root}"


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)

"""The closing summary of a run: what was read, what was built and where it is."""

from collections.abc import Iterator

from jobs.corpus_summary import describe_corpus
from jobs.graph import STAGES
from jobs.pipeline import Outcome
from nnlm.store.layout import LATEST
from nnlm.store.record import Builds
from nnlm.store.results import Evaluation, NgramCounts, NgramModel


def summarize(outcome: Outcome) -> str:
    stages = outcome.run.stages
    lines = [*describe_corpus(stages), *describe_models(stages), "", *_describe_outputs(outcome)]
    return "\n".join(lines)


def describe_models(stages: Builds) -> Iterator[str]:
    if ngram := stages.find(NgramModel):
        yield from _describe_ngram_model(ngram.result, stages.need(NgramCounts).result)
    if measured := stages.find(Evaluation):
        yield from _describe_evaluation(measured.result)


def _describe_evaluation(measured: Evaluation) -> Iterator[str]:
    for split, models in measured.perplexity.items():
        figures = ", ".join(
            f"{model} {each['perplexity'] or float('inf'):,.1f}" for model, each in models.items()
        )
        first, repeated = next(iter(models.values())), measured.repeated_share[split]
        note = f"; {repeated:.1%} left out as also in training" if repeated else ""
        yield (
            f"Perplexity on {split}: {figures} "
            f"({first['tokens']:,} tokens, {first['oov'] / first['tokens']:.1%} unknown{note})."
        )
    for kind, scores in measured.vectors.items():
        for score in scores:
            value = "nothing" if score["score"] is None else f"{score['score']:.3f}"
            covered = f"{score['covered']} of {score['total']} covered"
            yield f"{kind} vectors score {value} on {score['file']} ({covered})."


def _describe_ngram_model(model: NgramModel, counted: NgramCounts) -> Iterator[str]:
    sizes = " + ".join(f"{rows:,}" for rows in model.rows)
    pruned = sum(counted.rows[1:]) - sum(model.rows[1:])
    note = f"; {pruned:,} more were pruned" if pruned > 0 else ""
    yield f"The {model.order}-gram model has {sizes} n-grams{note}."
    if orders := model.fallback_orders:
        listed = ", ".join(map(str, orders))
        yield f"Kneser-Ney discounts are undefined for order {listed}, so fixed ones stand in."


def _describe_outputs(outcome: Outcome) -> Iterator[str]:
    run = outcome.run
    root = run.folder.parent.parent
    if outcome.is_latest:
        yield f"Results in {root / LATEST}"
    else:
        yield f"This is the run that was rolled back. To publish it: nnlm rollback {root} {run.id}"
        yield f"Results in {run.folder}"
    for name, record in run.stages.items():
        if public := STAGES[name].public_name:
            took = f"built in {record.seconds:.1f} s" if name in outcome.built else "reused"
            size = _size(record.size)
            yield f"  {public + '/':<11}{size:>9}  {took:<18}{STAGES[name].summary}"
    yield from (f"Not in this run: {name} ({reason})." for name, reason in outcome.left_out.items())
    yield f"Log: {outcome.log}"


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)

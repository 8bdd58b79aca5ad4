"""The neural model beside that of an earlier version, of which EARLIER is a checkout."""

import sys
from pathlib import Path

import typer

import nnlm
from benchmarks.corpora import sized
from benchmarks.harness import NNLM, measure, nnlm_job
from nnlm.language.texts import Reader
from nnlm.queries.comparing import compare
from nnlm.store.results import NeuralModel, RareWords, Tokenized, Vocab

app = typer.Typer(help=__doc__)
MILLION_TOKENS_BYTES = 5_200_000


def _command_of(checkout: Path) -> list[object]:
    start = "from flows.cli import main; main()"
    return ["env", f"PYTHONPATH={checkout.resolve()}", sys.executable, "-Pc", start]


@app.command()
def training(earlier: Path, corpus: Path, work: Path) -> None:
    """A default run of each, and ours in half of the earlier training time. WORK keeps the runs."""
    for name, command in (("earlier", _command_of(earlier)), ("default", [NNLM])):
        whole = measure([*command, "job", corpus, "-o", work / name])
        stages = nnlm.load(work / name).stages
        print(name, whole, {stage: round(stages[stage].seconds) for stage in stages}, flush=True)
    before = nnlm.load(work / "earlier")
    seconds = before.stages.need(NeuralModel).result.seconds
    measure(nnlm_job(corpus, work / "half", "train", f"train.max_minutes={seconds / 120}"))
    runs = {"earlier": before} | {name: nnlm.load(work / name) for name in ("default", "half")}
    # All spell unknown words from the same list, so that only the networks differ.
    rare = runs["default"].stages.need(RareWords)
    before.reader = Reader.open(before.stages.need(Tokenized), before.stages.need(Vocab), rare)
    rows, _ = compare([*runs.values()], model="nnlm")
    for (name, run), row in zip(runs.items(), rows, strict=True):
        trained, bits = run.stages.need(NeuralModel).result, row["bits_per_char"]
        change = bits / rows[0]["bits_per_char"] - 1
        print(f"{name}: {trained.seconds:.0f} s, {bits:.3f} bits per character ({change:+.1%})")


@app.command()
def scoring(earlier: Path, corpus: Path, work: Path) -> None:
    """Whole commands on about a million tokens, with the runs that `training` left in WORK."""
    text = sized(corpus, MILLION_TOKENS_BYTES, work, spaced=False)
    print(f"{nnlm.load(work / 'default').score_file(text, 'nnlm')['tokens']:,} tokens")
    for name, command in (("earlier", _command_of(earlier)), ("default", [NNLM])):
        print(name, measure([*command, "score", work / name, text, "--model", "nnlm"]), flush=True)


if __name__ == "__main__":
    app()

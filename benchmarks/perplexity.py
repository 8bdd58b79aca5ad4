"""The neural model's test perplexity beside the 5-gram's."""

import tempfile
from pathlib import Path

import typer

import nnlm
from benchmarks.corpora import sized
from benchmarks.harness import measure, nnlm_job
from nnlm.store.results import Evaluation, NeuralModel, Vocab

app = typer.Typer(help=__doc__)

AS_PUBLISHED = ("input.document=file", "text.tokenizer=whitespace", "vocab.min_count=1")
MODELS = {
    "default": (),
    "bengio": ("model.preset=bengio",),
    "wide": (
        "model.embedding_dim=256",
        "model.hidden_dim=512",
        "train.candidates=2048",
        "train.epochs=60",
        "train.max_minutes=32",
    ),
}
MILLION_WORDS_BYTES = 5_600_000


@app.command()
def treebank(folder: Path, model: list[str] = [*MODELS]) -> None:  # noqa: B006
    """FOLDER has Penn Treebank's files, whose names hold `train`, `valid` and `test`."""
    train, valid, test = (next(folder.glob(f"*{split}*")) for split in ("train", "valid", "test"))
    given = (f"input.valid={valid}", f"input.test={test}")
    for name in model:
        _compare(name, train, *AS_PUBLISHED, *given, *MODELS[name])


@app.command()
def others(corpora: list[Path]) -> None:
    """The default model on about the first million words of each, a tenth of them for testing."""
    with tempfile.TemporaryDirectory() as folder:
        for corpus in corpora:
            text = sized(corpus, MILLION_WORDS_BYTES, Path(folder), spaced=False)
            _compare(corpus.name, text, "input.holdout=0.1")


def _compare(name: str, text: Path, *settings: str) -> None:
    with tempfile.TemporaryDirectory() as output:
        measure(nnlm_job(text, output, "train,ngram_lm", "ngram.order=5", *settings))
        run = nnlm.load(output)
    seconds = run.stages["train"].seconds
    tokens, trained = run.stages.need(Vocab).result.tokens, run.stages.need(NeuralModel).result
    print(f"{name}: {tokens:,} tokens, {trained.epochs} epochs, {seconds:.0f} s")
    for split, models in run.stages.need(Evaluation).result.perplexity.items():
        scores = {model: figures["perplexity"] for model, figures in models.items()}
        listed = (f"{m} {value:.1f} ({value / scores['ngram']:.2f})" for m, value in scores.items())
        print(f"  {split}, {models['mix']['tokens']:,} tokens:", ", ".join(listed), flush=True)


if __name__ == "__main__":
    app()

"""Commands that cut text, and that query counts and language models."""

import sys
from typing import Annotated, Literal

import typer

import nnlm
from flows.commands.common import AsJson, Count, Published, input_batches, print_json, print_ranking

commands = typer.Typer()

Model = Annotated[
    Literal["ngram", "nnlm", "mix"] | None,
    typer.Option(help="Which language model.", show_default="the best that the run has"),
]


@commands.command()
def tokenize(output: Published) -> None:
    """Cut each line of standard input as the run cut its corpus."""
    import pyarrow.compute as pc

    tokenizer = nnlm.load(output).tokenizer
    for texts in input_batches():
        print("\n".join(pc.binary_join(tokenizer.cut(texts), " ").to_pylist()), flush=True)


@commands.command()
def score(
    output: Published,
    file: Annotated[str, typer.Argument(help="A file, folder or pattern of text.")],
    model: Model = None,
    per_line: Annotated[
        bool,
        typer.Option(
            "--per-line",
            help="Print each line's number, log10 probability, tokens and unknown words.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the perplexity of FILE, read with the run's own settings."""
    from nnlm.language.scoring import without_infinities

    figures = nnlm.load(output).score_file(file, model, per_line=per_line)
    for example in figures["rejected_examples"]:
        print(f"Set aside {example}", file=sys.stderr)
    if as_json:
        print_json(without_infinities(figures))
        return
    for line in figures.get("lines", ()):
        print("{line}\t{log10_prob:.6f}\t{tokens}\t{oov}".format_map(line))
    print(
        "Perplexity {perplexity:,.2f} with unknown words scored as <unk>, "
        "and {perplexity_in_vocab:,.2f} on the known words alone. "
        "Of {tokens:,} tokens, {oov:,} are unknown ({oov_rate:.2%}).".format_map(figures),
        file=sys.stderr if per_line else sys.stdout,
    )


@commands.command()
def predict(
    output: Published, text: str, model: Model = None, k: Count = 10, as_json: AsJson = False
) -> None:
    """List the likeliest words after TEXT, with their probabilities."""
    print_ranking(nnlm.load(output).predict(text, model, k), ("token", "probability"), as_json)


@commands.command()
def count(
    output: Published, tokens: Annotated[list[str], typer.Argument(metavar="TOKEN...")]
) -> None:
    """Print how often the tokens stand in a row."""
    print(nnlm.load(output).count(" ".join(tokens)))


@commands.command()
def cooccur(output: Published, word: str, k: Count = 10, as_json: AsJson = False) -> None:
    """List the words that stand near WORD most, with their weights and probabilities."""
    columns = ("token", "weight", "probability")
    print_ranking(nnlm.load(output).cooccurrences(word, k), columns, as_json)

"""Commands that score text, and that judge and compare runs."""

import sys
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

import nnlm
from flows.commands.common import AsJson, Model, Published, Vectors, print_json

commands = typer.Typer()

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


@commands.command()
def score(
    output: Published,
    file: Annotated[
        str, typer.Argument(help="A file, folder or pattern of text, or - for standard input.")
    ],
    model: Model = None,
    field: Annotated[
        list[str] | None,
        typer.Option(help="The field or column with the text.", show_default="the run's own"),
    ] = None,
    per_line: Annotated[
        bool,
        typer.Option(
            "--per-line",
            help="Print each line's number, log10 probability, tokens, unknown words, bits per "
            "character and file.",
        ),
    ] = False,
    per_token: Annotated[
        bool,
        typer.Option(
            "--per-token", help="Print each token's line, itself, its log10 probability and file."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the bits per character and the perplexity of FILE, read with the run's own settings."""
    from nnlm.language.figures import without_infinities
    from nnlm.language.lines import LineScores

    run, kept = nnlm.load(output), []
    scores = LineScores(run.language_model(model), per_line=per_line, per_token=per_token)
    for row in scores.of_files(file, run.settings, field):
        if as_json:
            kept.append(row)
        else:
            sys.stdout.writelines(_printed(row, per_line))
    figures = scores.total()
    for example in figures["rejected_examples"]:
        print(f"Set aside {example}", file=sys.stderr)
    if as_json:
        print_json(without_infinities(figures | ({"lines": kept} if kept else {})))
        return
    print(
        "{bits_per_char:.3f} bits per character. Perplexity {perplexity:,.2f}, "
        "and {perplexity_in_vocab:,.2f} on the known words alone. "
        "Of {tokens:,} tokens, {oov:,} are unknown ({oov_rate:.2%}).".format_map(figures),
        file=sys.stderr if per_line or per_token else sys.stdout,
    )


def _printed(row: dict[str, Any], per_line: bool) -> Iterator[str]:
    line, source = row["line"], row["source"].translate(_ESCAPES)
    for token, log10_prob in row.get("by_token", ()):
        yield f"{line}\t{token}\t{log10_prob:.6f}\t{source}\n"
    if per_line:
        log10_prob, bits = (
            "" if row[name] is None else f"{row[name]:.6f}"
            for name in ("log10_prob", "bits_per_char")
        )
        yield f"{line}\t{log10_prob}\t{row['tokens']}\t{row['oov']}\t{bits}\t{source}\n"


@commands.command()
def compare(
    outputs: Annotated[
        list[str], typer.Argument(metavar="OUT...", help="Outputs, or runs as OUT/runs/NAME.")
    ],
    text: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="What to score.", show_default="text that all held out"),
    ] = None,
    model: Model = None,
    as_json: AsJson = False,
) -> None:
    """Score several runs on the same text, in bits per character. Fewer is better."""
    from nnlm.language.figures import without_infinities
    from nnlm.queries import comparing

    rows, notes = comparing.compare(list(map(nnlm.load, outputs)), text, model)
    rows = [{"output": output} | row for output, row in zip(outputs, rows, strict=True)]
    if as_json:
        print_json(without_infinities(rows))
    else:
        print(
            f"{'bits/char':>9}  {'model':<6}{'vocabulary':>11}{'unknown':>9}{'characters':>12}  run"
        )
        for row in rows:
            print(
                "{bits_per_char:>9.3f}  {model:<6}{vocabulary:>11,}{oov_rate:>9.1%}{chars:>12,}  "
                "{output}".format_map(row)
            )
    for note in notes:
        print(note, file=sys.stderr)


@commands.command()
def evaluate(
    output: Published,
    pairs: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Better texts, each with a worse one.")
    ] = None,
    model: Model = None,
    similarity: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Rated pairs of words or sentences.")
    ] = None,
    analogy: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Four-word analogies.")
    ] = None,
    vectors: Vectors = None,
    as_json: AsJson = False,
) -> None:
    """Score a language model on pairs of texts, or word vectors on similarities and analogies."""
    scores = nnlm.load(output).evaluate(
        vectors, similarity=similarity or (), analogy=analogy or (), pairs=pairs or (), model=model
    )
    if as_json:
        print_json(scores)
    else:
        print(*map(_describe, scores), sep="\n")


def _describe(score: Mapping[str, Any]) -> str:
    if score["score"] is None:
        result = "no score"
    elif score["kind"] == "pairs":
        result = f"{score['model']} prefers the better text in {score['score']:.2%} of the pairs"
    elif score["kind"] == "analogy":
        result = f"3CosAdd {score['score']:.4f}, 3CosMul {score['score_mul']:.4f}"
    else:
        result = f"Spearman {score['score']:.4f}"
    skipped = score["skipped_lines"]
    note = f"; lines not understood: {len(skipped)}, from line {skipped[0]}" if skipped else ""
    return f"{score['file']}: {result} (covered {score['covered']} of {score['total']}{note})"

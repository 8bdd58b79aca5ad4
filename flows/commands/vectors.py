"""Commands that query word vectors and turn text into numbers."""

import sys
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import nnlm
from flows.commands.common import (
    AsJson,
    Count,
    Published,
    Vectors,
    input_batches,
    print_ranking,
)

if TYPE_CHECKING:
    from nnlm import Run

commands = typer.Typer()


@commands.command()
def similar(
    output: Published,
    word: Annotated[str | None, typer.Argument(help="A word or a phrase.")] = None,
    numbers: Annotated[
        str | None,
        typer.Option("--vector", help="A vector in place of WORD, or - for standard input."),
    ] = None,
    vectors: Vectors = None,
    k: Count = 10,
    as_json: AsJson = False,
) -> None:
    """List the words nearest to WORD, with their cosines."""
    run = nnlm.load(output)
    if word is not None and numbers is None:
        nearest = run.similar(word, vectors, k)
        _say_what_was_composed(run, vectors, word)
    elif numbers is not None and word is None:
        nearest = run.similar(_parse_vector(numbers), vectors, k)
    else:
        raise nnlm.NnlmError("Give either a word or --vector.")
    print_ranking(nearest, ("token", "score"), as_json)


@commands.command()
def similarity(output: Published, first: str, second: str, vectors: Vectors = None) -> None:
    """Print the cosine of two words, phrases or sentences."""
    run = nnlm.load(output)
    cosine = run.similarity(first, second, vectors)
    if not run.are_sentences(first, second):
        _say_what_was_composed(run, vectors, first, second)
    print(f"{cosine:.4f}")


@commands.command()
def analogy(
    output: Published,
    a: str,
    b: str,
    c: str,
    vectors: Vectors = None,
    k: Count = 10,
    method: Annotated[Literal["add", "mul"], typer.Option(help="3CosAdd or 3CosMul.")] = "add",
    as_json: AsJson = False,
) -> None:
    """List the words that are to C as B is to A."""
    run = nnlm.load(output)
    best = run.analogy(a, b, c, vectors, k, method)
    _say_what_was_composed(run, vectors, a, b, c)
    print_ranking(best, ("token", "score"), as_json)


@commands.command()
def vector(output: Published, word: str, vectors: Vectors = None) -> None:
    """Print the vector of a word or phrase."""
    run = nnlm.load(output)
    _print_vectors(run.vector(word, vectors)[None])
    _say_what_was_composed(run, vectors, word)


@commands.command()
def embed(
    output: Published,
    text: Annotated[
        str | None, typer.Argument(show_default="each line of standard input", help="A text.")
    ] = None,
    vectors: Vectors = None,
    method: Annotated[
        Literal["blend", "mean"],
        typer.Option(help="Meaning and spelling, or the plain mean of the word vectors."),
    ] = "blend",
) -> None:
    """Print a text's sentence vector."""
    run = nnlm.load(output)
    if text is not None:
        _print_vectors(run.sentence_vector(text, vectors, method)[None])
        return
    for lines in input_batches():
        _print_vectors(run.sentence_vectors(lines, vectors, method))


@commands.command()
def bag(output: Published, text: str) -> None:
    """Print a text's bag of words: the id, token and count of each known word."""
    run = nnlm.load(output)
    counts = run.bag_of_words([text])
    for word, count in zip(counts.indices.tolist(), counts.data, strict=True):
        print(word, run.vocabulary.tokens[word], count, sep="\t")


@commands.command()
def ids(
    output: Published,
    text: str,
    rank: Annotated[
        Literal["frequency", "codepoint"] | None,
        typer.Option(help="Number the vocabulary's characters in this order, from 1."),
    ] = None,
) -> None:
    """Print an id for each character of TEXT: its code point, or its rank."""
    run = nnlm.load(output)
    print(*(run.rank_ids(text, rank) if rank else run.character_ids(text)))


def _say_what_was_composed(run: "Run", vectors: str | None, *words: str) -> None:
    for word in words:
        if parts := run.vector_parts(word, vectors):
            made = " + ".join(parts[:12] + ["…"] * (len(parts) > 12))
            print(
                f"{word[:50]} is not in the vocabulary. Its vector is made from {made}.",
                file=sys.stderr,
            )


def _parse_vector(numbers: str) -> list[float]:
    text = "".join(next(input_batches(), [])) if numbers == "-" else numbers
    try:
        return list(map(float, text.strip().strip("[]").replace(",", " ").split()))
    except ValueError as error:
        raise nnlm.NnlmError(f"--vector takes numbers with spaces between them: {error}") from None


def _print_vectors(rows: Any) -> None:
    from nnlm.vectors.formats import as_decimals

    print("\n".join(as_decimals(rows).to_pylist()), flush=True)

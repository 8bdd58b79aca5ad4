"""Commands that query word vectors and turn text into numbers."""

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
    pass

commands = typer.Typer()


@commands.command()
def similar(
    output: Published, word: str, vectors: Vectors = None, k: Count = 10, as_json: AsJson = False
) -> None:
    """List the words nearest to WORD, with their cosines."""
    print_ranking(nnlm.load(output).similar(word, vectors, k), ("token", "score"), as_json)


@commands.command()
def similarity(output: Published, first: str, second: str, vectors: Vectors = None) -> None:
    """Print the cosine of two words."""
    print(f"{nnlm.load(output).similarity(first, second, vectors):.4f}")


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
    print_ranking(
        nnlm.load(output).analogy(a, b, c, vectors, k, method), ("token", "score"), as_json
    )


@commands.command()
def vector(output: Published, word: str, vectors: Vectors = None) -> None:
    """Print a word's vector."""
    _print_vectors(nnlm.load(output).vector(word, vectors)[None])


@commands.command()
def embed(
    output: Published,
    text: Annotated[
        str | None, typer.Argument(show_default="each line of standard input", help="A text.")
    ] = None,
    vectors: Vectors = None,
) -> None:
    """Print a text's sentence vector: the mean of its words' vectors."""
    run = nnlm.load(output)
    if text is not None:
        _print_vectors(run.sentence_vector(text, vectors)[None])
        return
    for lines in input_batches():
        _print_vectors(run.sentence_vectors(lines, vectors))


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


def _print_vectors(rows: Any) -> None:
    from nnlm.vectors.formats import as_decimals

    print("\n".join(as_decimals(rows).to_pylist()), flush=True)

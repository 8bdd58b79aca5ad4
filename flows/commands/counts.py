"""Commands that query the counts of the whole corpus."""

from typing import Annotated

import typer

import nnlm
from flows.commands.common import AsJson, Count, Published, print_ranking

commands = typer.Typer()


@commands.command()
def count(
    output: Published, tokens: Annotated[list[str], typer.Argument(metavar="TOKEN...")]
) -> None:
    """Print how often the words stand in a row, cut as the corpus was."""
    print(nnlm.load(output).count(" ".join(tokens)))


@commands.command()
def cooccur(output: Published, word: str, k: Count = 10, as_json: AsJson = False) -> None:
    """List the words that stand near WORD most, with their weights and probabilities."""
    columns = ("token", "weight", "probability")
    print_ranking(nnlm.load(output).cooccurrences(word, k), columns, as_json)


@commands.command()
def collocations(
    output: Published,
    word: Annotated[str, typer.Argument(help="A word or a phrase.")],
    k: Count = 10,
    window: Annotated[
        int | None,
        typer.Option(min=1, max=100, help="Tokens on either side.", show_default="cooccur.window"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the words that belong most with WORD, with their counts and logDice."""
    columns = ("token", "count", "log_dice")
    print_ranking(nnlm.load(output).collocations(word, k, window), columns, as_json)


@commands.command()
def top(
    output: Published,
    order: Annotated[int, typer.Option(min=1, help="How many tokens in a row.")] = 1,
    containing: Annotated[str | None, typer.Option(help="A word that each must hold.")] = None,
    k: Count = 10,
    punctuation: Annotated[bool, typer.Option(help="List n-grams with punctuation too.")] = True,
    as_json: AsJson = False,
) -> None:
    """List the commonest n-grams, with their counts."""
    ngrams = nnlm.load(output).top(order, k, containing, punctuation)
    print_ranking(ngrams, ("ngram", "count"), as_json)


@commands.command()
def terms(output: Published, k: Count = 20, as_json: AsJson = False) -> None:
    """List the corpus's own words and phrases, with their counts and scores."""
    print_ranking(nnlm.load(output).terms(k), ("term", "count", "score"), as_json)

"""Commands that cut text, and that query counts and language models."""

from typing import Annotated

import typer

import nnlm
from flows.commands.common import AsJson, Count, Model, Published, input_batches, print_ranking

commands = typer.Typer()


@commands.command()
def tokenize(
    output: Published,
    text: Annotated[
        str | None, typer.Argument(show_default="each line of standard input", help="A text.")
    ] = None,
) -> None:
    """Cut text as the run cut its corpus."""
    import pyarrow.compute as pc

    tokenizer = nnlm.load(output).tokenizer
    for texts in input_batches() if text is None else [[text]]:
        print("\n".join(pc.binary_join(tokenizer.cut(texts), " ").to_pylist()), flush=True)


@commands.command()
def predict(
    output: Published, text: str, model: Model = None, k: Count = 10, as_json: AsJson = False
) -> None:
    """List the likeliest words after TEXT, with their probabilities."""
    print_ranking(nnlm.load(output).predict(text, model, k), ("token", "probability"), as_json)


@commands.command()
def generate(
    output: Published,
    text: Annotated[str, typer.Argument(help="How it starts.", show_default=False)] = "",
    model: Model = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The same gives the same text.")] = None,
) -> None:
    """Go on with TEXT to the end of a sentence, drawing each word from the model."""
    print(nnlm.load(output).generate(text, model, seed))

"""The arguments, input and output that the query commands share."""

import json
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

import typer

from nnlm.errors import NnlmError

Published = Annotated[str, typer.Argument(metavar="OUT", help="The output of a run.")]
Model = Annotated[
    Literal["ngram", "nnlm", "mix", "arpa"] | None,
    typer.Option(help="Which language model.", show_default="the best that the run has"),
]
Vectors = Annotated[
    Literal["nnlm", "svd"] | None,
    typer.Option(help="Which vectors.", show_default="nnlm if the run has them"),
]
Count = Annotated[int, typer.Option("-k", min=1, help="How many words to list.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

LINES_PER_BATCH = 10_000


def input_batches() -> Iterator[list[str]]:
    """The lines of standard input; one at a time if someone is typing them."""
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)  # type: ignore[union-attr]
    try:
        while batch := list(islice(sys.stdin, 1 if sys.stdin.isatty() else LINES_PER_BATCH)):
            yield batch
    except UnicodeDecodeError:
        raise NnlmError("Standard input is not UTF-8. Pass it through `iconv -t utf-8`.") from None


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_ranking(rows: Sequence[Sequence[Any]], columns: Sequence[str], as_json: bool) -> None:
    """Each row is a token and then its numbers."""
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
        return
    for token, *numbers in rows:
        print(
            token,
            *(
                f"{number:.12g}" if number % 1 == 0 or number >= 1000 else f"{number:.4g}"
                for number in numbers
            ),
            sep="\t",
        )

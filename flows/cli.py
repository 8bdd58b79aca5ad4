"""The `nnlm` command. Commands import what they need when they run, so that each starts quickly."""

from typing import Annotated

import typer

from flows.commands import (
    build,
    counts,
    explore,
    history,
    language,
    operate,
    scoring,
    storage,
    vectors,
)
from flows.usage import Commands
from jobs.command import run_app

app = typer.Typer(
    cls=Commands,
    epilog="Start with `nnlm demo`, or with `nnlm run PATH -o OUT` on your own text.",
    help="Raw text, Chinese first, to counts, language models and word vectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for subject in (build, scoring, language, counts, vectors, explore, operate, history, storage):
    app.add_typer(subject.commands)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("nnlm", version("nnlm"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run_app(app)

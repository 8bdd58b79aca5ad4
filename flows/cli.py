"""The `nnlm` command. Commands import what they need when they run, so that each starts quickly."""

import typer

from flows.commands import build, counts, history, language, operate, scoring, storage, vectors
from jobs.command import run_app

app = typer.Typer(
    help="Raw text, Chinese first, to counts, language models and word vectors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for subject in (build, scoring, language, counts, vectors, operate, history, storage):
    app.add_typer(subject.commands)


def main() -> None:
    run_app(app)

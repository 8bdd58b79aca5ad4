"""The process that `nnlm.build` starts: `nnlm job`, with its settings and its error in files."""

import json
from pathlib import Path

import typer

from jobs.command import describe_error, end_with_parent, run_app, run_job
from nnlm.errors import NnlmError
from nnlm.settings import Settings


def main(settings: Path, failure: Path) -> None:
    try:
        run_job(Settings.checked(json.loads(settings.read_text())))
    except (NnlmError, OSError) as error:
        failure.write_text(json.dumps([describe_error(error), type(error).__name__]))


if __name__ == "__main__":
    end_with_parent()
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    run_app(app)

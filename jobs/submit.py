"""`spark-submit [options] submit.py ARGUMENTS` does what `nnlm job ARGUMENTS` does."""

import typer

from jobs.command import end_with_parent, job, run_app

if __name__ == "__main__":
    end_with_parent()
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(job)
    run_app(app)

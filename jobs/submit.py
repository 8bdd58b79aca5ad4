"""`spark-submit [options] submit.py ARGUMENTS` does what `nnlm job ARGUMENTS` does.

With `filter` as its first argument, it does what `nnlm filter` does.
"""

import sys

import typer

from jobs.command import end_with_parent, job, run_app, run_job, takes_filter_settings

if __name__ == "__main__":
    end_with_parent()
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    if sys.argv[1:2] == ["filter"]:
        del sys.argv[1]
        app.command(help="Filter a corpus.")(takes_filter_settings(run_job))
    else:
        app.command()(job)
    run_app(app)

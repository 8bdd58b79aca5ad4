"""What `nnlm run`, `nnlm job` and spark-submit share: their arguments, and how they end."""

import os
import signal
import sys
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from jobs.failures import full_disk
from nnlm.errors import NnlmError

if TYPE_CHECKING:
    from nnlm.settings import Settings

Paths = Annotated[
    list[str] | None,
    typer.Argument(metavar="[PATH]...", help="Files, folders or patterns of text."),
]
Output = Annotated[
    str | None, typer.Option("--output", "-o", help="The folder or URI for the results.")
]
Config = Annotated[str | None, typer.Option("--config", "-c", help="A TOML file of settings.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
Only = Annotated[
    str | None, typer.Option(metavar="NAME,NAME", help="Build just these and what they need.")
]


def load_settings(
    paths: Paths = None,
    output: Output = None,
    config: Config = None,
    overrides: Overrides = None,
    only: Only = None,
) -> "Settings":
    from nnlm.settings import Settings

    given = {"input.paths": paths, "output": output, "outputs": only}
    return Settings.load(config, overrides or (), **given)


def job(
    paths: Paths = None,
    output: Output = None,
    config: Config = None,
    overrides: Overrides = None,
    only: Only = None,
) -> None:
    """Build everything from raw text, without Prefect."""
    from jobs.console import ConsoleWatcher
    from jobs.pipeline import Pipeline
    from jobs.summary import summarize

    settings = load_settings(paths, output, config, overrides, only)
    with closing(ConsoleWatcher()) as watcher:
        outcome = Pipeline(settings, watcher).run()
    print(summarize(outcome))


def end_with_parent() -> None:
    """For a run that another process started, and that nobody could stop once that is gone."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def run_app(app: typer.Typer) -> None:
    """Run a command. A user's mistake, or the machine's, ends in one message and no traceback."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except (NnlmError, OSError) as error:
        message = full_disk(str(error)) or error
        sys.exit("\n".join([f"Error: {message}", *getattr(error, "__notes__", [])]))

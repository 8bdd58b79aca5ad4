"""What the commands that start Spark share: their arguments, and how they end."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial, wraps
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.failures import full_disk, limit_reached
from nnlm.errors import NnlmError
from nnlm.process.garbage import collect_seldom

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
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one setting, such as text.stopwords=FILE. `nnlm settings` lists them.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME,NAME",
        help="Build just these, such as arpa or svd, and what they need. With `default` among "
        "them, they are added to the usual outputs.",
    ),
]


def _filter_settings(
    run: Annotated[str, typer.Argument(metavar="OUT", help="The output of a run with a model.")],
    paths: Paths = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="The folder or URI for the table.")
    ] = None,
    keep: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Keep this share of all rows, such as 0.3, best first."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="As for `score`.", show_default="ngram if the run has it")
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(help="The field or column with the text.", show_default="text"),
    ] = None,
    config: Config = None,
    overrides: Overrides = None,
) -> "Settings":
    overrides = [*(overrides or ()), *[f"filter.keep={keep}"] * (keep is not None)]
    fields = [int(name) if name.isdecimal() else name for name in field or ()]
    given = {"filter.run": run, "filter.model": model, "input.text_field": fields}
    return _loaded(config, overrides, given | {"input.paths": paths, "output": output})


def _load_settings(
    paths: Paths = None,
    output: Output = None,
    config: Config = None,
    overrides: Overrides = None,
    only: Only = None,
) -> "Settings":
    given = {"input.paths": paths, "output": output, "outputs": ",".join(only or ())}
    return _loaded(config, overrides, given)


def _loaded(config: str | None, overrides: list[str] | None, given: dict[str, Any]) -> "Settings":
    if sys.platform == "win32":
        raise NnlmError("nnlm cannot build on Windows itself. Use WSL 2, or the Docker image.")
    from nnlm.settings import Settings

    for path in given["input.paths"] or ():
        _refuse_stray_value(path, after_only=given.get("outputs"))
    return Settings.load(config, overrides or (), **given)


def _refuse_stray_value(path: str, after_only: str | None) -> None:
    """An option takes one value, so a second is taken for a path."""
    from jobs.graph import STAGES
    from nnlm.settings import Settings

    if os.path.exists(path):
        return
    if "=" in path and path.partition("=")[0] in Settings.fields_by_key():
        raise NnlmError(f"{path} is taken for a file. Each setting needs its own: --set {path}")
    if after_only and path in STAGES:
        raise NnlmError(f"{path} is taken for a file. Use a comma: --only {after_only},{path}")


def takes_settings(
    command: Callable[..., None], load: Callable[..., "Settings"] = _load_settings
) -> Callable[..., None]:
    """Put the arguments above in the place of a command's first one, which gets their settings."""
    shared = signature(load).parameters
    parameters = [*shared.values(), *list(signature(command).parameters.values())[1:]]

    @wraps(command)
    def with_settings(**arguments: Any) -> None:
        given = {name: arguments.pop(name, None) for name in shared}
        command(load(**given), **arguments)

    with_settings.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_settings.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_settings


takes_filter_settings = partial(takes_settings, load=_filter_settings)


def run_job(settings: "Settings") -> None:
    """Build everything from raw text, without Prefect."""
    from jobs.console import ConsoleWatcher
    from jobs.pipeline import job_for
    from jobs.spark.cluster import started_for_yarn
    from jobs.summary import summarize

    with closing(ConsoleWatcher()) as watcher, started_for_yarn(settings.spark) as cluster:
        outcome = job_for(settings, watcher).run(cluster)
    print(summarize(outcome))


job = takes_settings(run_job)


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
    collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except Exception as error:
        is_explained = isinstance(error, NnlmError)
        if not is_explained and (limit := limit_reached(f"{type(error).__name__}: {error}")):
            sys.exit(f"Error: {limit}")
        if not isinstance(error, NnlmError | OSError):
            raise
        sys.exit(f"Error: {describe_error(error)}")


def describe_error(error: Exception) -> str:
    return "\n".join([str(full_disk(str(error)) or error), *getattr(error, "__notes__", [])])

"""The commands that schedule and watch runs, and that prepare a cluster for them."""

import sys
from typing import Annotated

import typer

from flows.environment import LOOPBACK, UI_PORT
from jobs.command import Config, Only, Output, Overrides, Paths, load_settings
from nnlm.errors import NnlmError

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="Where Prefect's server listens.")]


@commands.command()
def serve(
    paths: Paths = None,
    output: Output = None,
    config: Config = None,
    overrides: Overrides = None,
    only: Only = None,
    cron: Annotated[str | None, typer.Option(help='When to run, such as "0 1 * * *".')] = None,
    timezone: Annotated[
        str | None, typer.Option(help="The schedule's time zone.", show_default="this machine's")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The deployment's name.", show_default="after the output")
    ] = None,
    port: Port = UI_PORT,
) -> None:
    """Run on a schedule, and when asked to in the Prefect UI."""
    from flows import deployment

    settings = load_settings(paths, output, config, overrides, only)
    deployment.serve(settings, cron=cron, timezone=timezone, name=name, port=port)


@commands.command()
def ui(
    host: Annotated[str, typer.Option(help="Any other address needs a password.")] = LOOPBACK,
    port: Port = UI_PORT,
) -> None:
    """Start Prefect's server and UI, which shows earlier runs too."""
    from flows.servers import ui_server

    with ui_server(host, port) as server:
        print(f"Prefect's UI is at {server.url}. Ctrl-C stops it.", file=sys.stderr)
        raise NnlmError(f"Prefect's server ended with status {server.process.wait()}.")

"""The commands that schedule and watch runs, and that prepare a cluster for them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flows.environment import LOOPBACK, UI_PORT
from jobs.command import takes_settings
from nnlm.errors import NnlmError

if TYPE_CHECKING:
    from nnlm.settings import Settings

commands = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, help="Where Prefect's server listens.")]


@commands.command()
@takes_settings
def serve(
    settings: "Settings",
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

    deployment.serve(settings, cron=cron, timezone=timezone, name=name, port=port)


@commands.command()
def ui(
    host: Annotated[str, typer.Option(help="Any other address needs a password.")] = LOOPBACK,
    port: Port = UI_PORT,
) -> None:
    """Start Prefect's server and UI, which shows earlier runs too."""
    from flows.backlog import send_backlog
    from flows.servers import ui_server

    with ui_server(host, port) as server:
        print(f"Prefect's UI is at {server.url}. Ctrl-C stops it.", file=sys.stderr)
        send_backlog(server.api_url)
        raise NnlmError(f"Prefect's server ended with status {server.process.wait()}.")


@commands.command()
@takes_settings
def check(settings: "Settings") -> None:
    """Try settings, input, Java, executors, devices and space, before the work."""
    from jobs.operations.checking import check_all

    failed = []
    for subject, passed, finding in check_all(settings):
        finding = finding.replace("\n", "\n" + " " * 19)
        print(f"{'ok' if passed else 'FAILED':<8}{subject:<11}{finding}", flush=True)
        failed += [] if passed else [subject]
    if failed:
        raise NnlmError(f"A run would fail on: {', '.join(failed)}.")


@commands.command()
def pack(
    archive: Annotated[Path, typer.Argument(help="The .tar.gz to write.")] = Path(
        "nnlm-environment.tar.gz"
    ),
    torch: Annotated[bool, typer.Option(help="Executors need it only to train.")] = True,
) -> None:
    """Pack nnlm, its libraries and this Python for executors that have none of them."""
    from jobs.operations.packing import pack_environment

    pack_environment(archive, with_torch=torch)
    print(f"Use it with --set spark.environment={archive.absolute()}")


@commands.command()
def submit_path() -> None:
    """Print where the script for spark-submit is."""
    import jobs

    print(Path(jobs.__file__).with_name("submit.py"))

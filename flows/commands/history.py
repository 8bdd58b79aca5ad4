"""The commands that list an output's runs, roll back to one, and clean old ones away."""

from typing import Annotated

import typer

from flows.commands.common import AsJson, Published, print_json

commands = typer.Typer()


@commands.command()
def runs(output: Published, as_json: AsJson = False) -> None:
    """List the runs of an output, newest first."""
    from nnlm.store.history import describe_run, open_output
    from nnlm.store.runs import latest_run, list_runs

    root = open_output(output).root
    latest = latest_run(root)
    rows = [describe_run(run, latest) for run in list_runs(root)]
    if as_json:
        print_json(rows)
        return
    print(f"{'run (UTC)':<26}{'state':<13}{'tokens':>15}{'vocabulary':>12}{'bits/char':>11}")
    for row in rows:
        words = f"{row['vocabulary']:,}" if row["vocabulary"] else "-"
        bits = f"{row['bits_per_char']:.3f}" if row["bits_per_char"] else "-"
        print(f"{row['id']:<26}{row['state']:<13}{row['tokens']:>15,}{words:>12}{bits:>11}")
        for fault in row["faults"]:
            print(f"  {fault}")
    if sum(bool(row["bits_per_char"]) for row in rows) > 1:
        print("Each figure is of that run's own test text. `nnlm compare` scores runs on the same.")


@commands.command()
def rollback(
    output: Published,
    run: Annotated[
        str | None, typer.Argument(help="Any run.", show_default="the one before the latest")
    ] = None,
) -> None:
    """Make another run the latest: an earlier one, or one that the gate refused."""
    from nnlm.store.history import open_output, roll_back

    print(f"The latest run is now {roll_back(open_output(output), run).id}.")


@commands.command()
def clean(
    output: Published,
    keep: Annotated[int, typer.Option(min=1, help="How many runs to keep.")] = 3,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old runs, and the stages that no kept run needs."""
    from rich.filesize import decimal

    from jobs.operations import cleaning
    from nnlm.store.history import open_output

    done = cleaning.clean(open_output(output), keep, dry_run=dry_run)
    remove, free = ("Would remove", "Would free") if dry_run else ("Removed", "Freed")
    for run in done.runs:
        print(f"{remove} run {run}.")
    print(f"{free} {decimal(sum(done.files.values()))}.")

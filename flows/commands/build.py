"""The commands that build a run."""

import typer

from jobs.command import job

commands = typer.Typer()
commands.command()(job)

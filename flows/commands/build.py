"""The commands that build a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import nnlm
from jobs.command import Overrides, job, takes_settings

if TYPE_CHECKING:
    from nnlm.settings import Settings

commands = typer.Typer()


@commands.command()
def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", help="For text and results.")] = Path(
        "nnlm-demo"
    ),
    overrides: Overrides = None,
) -> None:
    """Run the whole pipeline on a month of the People's Daily."""
    from flows.demo import SETTINGS, WORDS, write_demo_corpus

    corpus = folder / "peoples-daily-1998-01.txt"
    write_demo_corpus(corpus)
    run(paths=[str(corpus)], output=str(folder), overrides=[*SETTINGS, *(overrides or ())])
    result = nnlm.load(folder)
    print("\nNearest words:")
    for word in WORDS:
        print(f"  {word}: {' '.join(token for token, _ in result.similar(word, k=8))}")
    print(f"Try: nnlm similar {folder} 中国, or open {folder / 'latest/report/index.html'}")


@commands.command()
@takes_settings
def run(settings: "Settings") -> None:
    """Build everything from raw text, as a Prefect flow."""
    from flows.local import run_flow
    from jobs.summary import summarize

    print(summarize(run_flow(settings)))


commands.command()(job)


@commands.command("settings")
def list_settings() -> None:
    """List every setting with its default, and every name for --only."""
    from flows.settings_page import page

    print(page())

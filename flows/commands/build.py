"""The commands that build a run, or filter a corpus with one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import nnlm
from jobs.command import Only, Overrides, job, run_job, takes_filter_settings, takes_settings

if TYPE_CHECKING:
    from nnlm.settings import Settings

commands = typer.Typer()


@commands.command()
def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", help="For text and results.")] = Path(
        "nnlm-demo"
    ),
    overrides: Overrides = None,
    only: Only = None,
) -> None:
    """Run the whole pipeline on a month of the People's Daily."""
    from flows.demo import SETTINGS, WORDS, write_demo_corpus

    corpus = folder / "peoples-daily-1998-01.txt"
    write_demo_corpus(corpus)
    run(
        paths=[str(corpus)],
        output=str(folder),
        overrides=[*SETTINGS, *(overrides or ())],
        only=only,
    )
    result = nnlm.load(folder)
    if not any(stage in result.stages for stage in ("svd", "train")):
        return
    print("\nNearest words:")
    for word in WORDS:
        print(f"  {word}: {' '.join(token for token, _ in result.similar(word, k=8))}")
    report = f", or open {folder / 'latest/report/index.html'}" * ("report" in result.stages)
    print(f"Try: nnlm similar {folder} 中国{report}")


@commands.command()
@takes_settings
def run(settings: "Settings") -> None:
    """Build everything from raw text, as a Prefect flow."""
    _run_flow(settings)


def _run_flow(settings: "Settings") -> None:
    from flows.local import run_flow
    from jobs.summary import summarize

    print(summarize(run_flow(settings)))


commands.command("job")(job)


@commands.command("filter")
@takes_filter_settings
def filter_corpus(
    settings: "Settings",
    prefect: Annotated[bool, typer.Option(help="Run it as a Prefect flow.")] = True,
) -> None:
    """Score every row of a corpus, and write it as Parquet with junk and copies marked."""
    (_run_flow if prefect else run_job)(settings)


@commands.command("settings")
def list_settings() -> None:
    """List every setting with its default, and every name for --only."""
    from flows.settings_page import page

    print(page())

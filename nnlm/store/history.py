"""An output's runs over time: listing them, holding one back, and rolling back."""

from dataclasses import dataclass
from typing import Literal

from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.location import Location
from nnlm.store.runs import PublishedRun, latest_run, read_run, set_latest
from nnlm.store.store import Store


@dataclass(frozen=True)
class Hold:
    """Why a run must not become `latest` when the same builds come up again."""

    kind: Literal["refused", "rolled back"]
    faults: list[str]
    verdict: str = ""
    """A fingerprint of the gate's settings and of the run compared with, for which it stands."""

    def write(self, run_folder: Location) -> None:
        (run_folder / layout.HOLD_NAME).write_json(vars(self))


def hold_of(run: PublishedRun) -> Hold | None:
    file = run.folder / layout.HOLD_NAME
    return Hold(**file.read_json()) if file.exists() else None


def list_runs(root: Location) -> list[PublishedRun]:
    """Newest first."""
    folders = (root / layout.RUNS).children()
    runs = [
        read_run(folder)
        for folder in folders
        if layout.RUN_ID.fullmatch(folder.name) and (folder / layout.RUN_NAME).exists()
    ]
    return sorted(runs, key=lambda run: run.published, reverse=True)


def open_output(place: str) -> Store:
    root = Location.parse(place)
    if not (root / layout.MARKER_NAME).exists():
        raise NnlmError(f"{root} is not an output of nnlm. Name the folder that was given to -o.")
    return Store(root)


def roll_back(store: Store, run_id: str | None = None) -> PublishedRun:
    """Make the named run the latest, or else the good one before the latest."""
    with store.writing():
        runs, latest = list_runs(store.root), latest_run(store.root)
        target = _named(runs, run_id) if run_id else _before(runs, latest)
        for stage, record in target.stages.items():
            if damaged := record.damaged_files():
                raise NnlmError(f"Run {target.id} has lost {stage}/{damaged[0]}. Choose another.")
        # Or the next scheduled run, finding nothing new, would publish them again.
        for run in runs:
            is_undone = latest and target.published < run.published <= latest.published
            if is_undone and run.builds != target.builds and not hold_of(run):
                Hold("rolled back", []).write(run.folder)
        (target.folder / layout.HOLD_NAME).remove()
        set_latest(target)
        return target


def _named(runs: list[PublishedRun], run_id: str) -> PublishedRun:
    for run in runs:
        if run.id == run_id:
            return run
    raise NnlmError(f"There is no run {run_id!r}. `nnlm runs` lists them.")


def _before(runs: list[PublishedRun], latest: PublishedRun | None) -> PublishedRun:
    for run in runs:
        if latest and run.published < latest.published and not hold_of(run):
            return run
    raise NnlmError("There is no earlier run to go back to. `nnlm runs` lists them all.")

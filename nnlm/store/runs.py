"""Published runs. A run is a list of stage builds, and `latest` names one run."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

import pyarrow.fs as pafs

from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.checksums import ANY_TIME, DamagedFile, read_sealed, write_sealed
from nnlm.store.location import Location
from nnlm.store.record import Builds, Record


@dataclass(frozen=True)
class PublishedRun:
    folder: Location
    stored_settings: dict[str, Any]
    """By dotted key, as the version that made the run knew them. See `Settings.of_run`."""
    stages: Builds
    """Without their recipes, which stay in the stages' own records."""
    builds: dict[str, str]
    """The name of each stage's folder under `stages/`."""
    published: str

    @property
    def id(self) -> str:
        return self.folder.name

    def lists(self, records: Mapping[str, Record]) -> bool:
        """Whether this run is made of just these builds, with every link to them in place."""
        if self.builds != {stage: record.folder.name for stage, record in records.items()}:
            return False
        return not any(record.inventory.damaged() for record in self.stages.values())

    def damaged_files(self) -> list[str]:
        """It reads all that the run shows, which leaves out records and the cache."""
        return [
            f"{stage}/{name}"
            for stage, record in self.stages.items()
            for name in record.inventory.damaged(ANY_TIME)
        ]


@dataclass(frozen=True)
class Hold:
    """Why a run must not become `latest` when the same builds come up again."""

    kind: Literal["refused", "rolled back", "damaged"]
    faults: list[str]
    verdict: str = ""
    """A fingerprint of the gate's settings and of the run compared with, for which it stands."""

    def write(self, run_folder: Location) -> None:
        write_sealed(run_folder / layout.HOLD_NAME, vars(self))

    @classmethod
    def read(cls, run_folder: Location) -> Self | None:
        try:
            stored = read_sealed(run_folder / layout.HOLD_NAME)
        except DamagedFile:
            return cls("refused", [f"{layout.HOLD_NAME}, which said why, is damaged."])
        return cls(**stored) if stored else None


def was_accepted(run: PublishedRun) -> bool:
    """Neither refused nor rolled back. A damaged run may have lost only what is not missed."""
    return not (hold := Hold.read(run.folder)) or hold.kind == "damaged"


def mark_damaged(run_folder: Location, files: Sequence[object]) -> None:
    """Or, with no files, take the mark off. A hold of another kind stays."""
    hold = Hold.read(run_folder)
    if files and (not hold or hold.kind == "damaged"):
        Hold("damaged", [f"{file} is damaged." for file in files[:5]]).write(run_folder)
    elif hold and hold.kind == "damaged":
        (run_folder / layout.HOLD_NAME).remove()


def check_format(version: int, place: Location) -> None:
    if version != layout.FORMAT_VERSION:
        raise NnlmError(
            f"{place} is in format {version}, and this nnlm reads format "
            f"{layout.FORMAT_VERSION}. Upgrade nnlm."
        )


def write_run(
    folder: Location,
    settings: dict[str, Any],
    records: Mapping[str, Record],
    public_names: Mapping[str, str],
    notes: Mapping[str, str],
) -> PublishedRun:
    """Describe a run in its folder. On a local disk, link each public stage there by its name.

    `notes` are texts to put there in place of files, by those files' paths.
    """
    links, notes = (public_names, notes) if folder.is_local else ({}, {})
    sharers = Counter([*links.values(), *map(os.path.dirname, notes)])
    for path, text in notes.items():
        (folder / (path + layout.NOTE_SUFFIX)).write_bytes(text.encode())
    for stage, name in links.items():
        if sharers[name] == 1:
            _link(folder / name, records[stage].folder)
        else:
            for file in records[stage].files:
                _link(folder / name / file, records[stage].folder / file)
    stages: dict[str, dict[str, Any]] = {
        stage: {
            "build": record.folder.name,
            "link": links.get(stage),
            "record": replace(record, recipe={}, cached={}, cached_checksums={}).as_json(),
        }
        for stage, record in records.items()
    }
    published = datetime.now(UTC).isoformat()
    run = {"format": layout.FORMAT_VERSION, "published": published, "settings": settings}
    write_sealed(folder / layout.RUN_NAME, run | {"stages": stages})
    for parent in folder.parents(folder.parent.parent):
        parent.sync()
    return _from_json(folder, run | {"stages": stages})


def _link(link: Location, target: Location) -> None:
    """Relative, so that the output folder can be moved."""
    with link.draft() as draft:
        draft.symlink_to(os.path.relpath(target.path, link.parent.path))
    link.parent.sync()


def set_latest(run: PublishedRun) -> None:
    root = run.folder.parent.parent
    if latest_folder(root) == run.folder.resolved():
        return
    if root.is_local:
        _link(root / layout.LATEST, run.folder)
    else:
        (root / layout.LATEST).write_bytes(f"{layout.RUNS}/{run.id}\n".encode())


def read_run(folder: Location) -> PublishedRun | None:
    stored = read_sealed(folder / layout.RUN_NAME)
    return _from_json(folder, stored) if stored else None


def _from_json(folder: Location, run: dict[str, Any]) -> PublishedRun:
    check_format(run["format"], folder)
    stages = Builds()
    stages.checks_reads = True
    for stage, entry in run["stages"].items():
        build = folder.parent.parent / layout.STAGES / stage / entry["build"]
        # Through its link, so that a copy of the run's folder alone opens too.
        place = folder / entry["link"] if entry["link"] else build
        stages[stage] = Record.from_json(place, entry["record"])
    builds = {stage: entry["build"] for stage, entry in run["stages"].items()}
    return PublishedRun(folder, run["settings"], stages, builds, run["published"])


def run_folders(root: Location) -> list[Location]:
    return [each for each in (root / layout.RUNS).children() if layout.RUN_ID.fullmatch(each.name)]


def list_runs(root: Location) -> list[PublishedRun]:
    """Those that can be read, newest first."""
    runs: list[PublishedRun] = []
    for folder in run_folders(root):
        with suppress(DamagedFile):
            runs += filter(None, [read_run(folder)])
    return sorted(runs, key=lambda run: run.published, reverse=True)


def newest_good_run(root: Location) -> PublishedRun | None:
    return next((run for run in list_runs(root) if not Hold.read(run.folder)), None)


def latest_folder(root: Location) -> Location | None:
    latest = root / layout.LATEST
    if root.is_local or latest.info().type == pafs.FileType.Directory:
        return latest.resolved()
    name = (latest.read_if_there() or b"").decode(errors="replace")
    run_id = name.removeprefix(f"{layout.RUNS}/").removesuffix("\n")
    return root / layout.RUNS / run_id if layout.RUN_ID.fullmatch(run_id) else None


def latest_run(root: Location) -> PublishedRun | None:
    run = read_run(folder) if (folder := latest_folder(root)) else None
    # Not every store replaces a file in one step. The holds tell as well which run it named.
    return run or (None if root.is_local else newest_good_run(root))


def open_run(place: str | os.PathLike[str] | Location) -> PublishedRun:
    """The latest run of an output, or the run in this very folder."""
    location = Location.parse(place)
    run = latest_run(location) or read_run(location.resolved())
    if not run and location.name == layout.LATEST:
        run = latest_run(location.parent)
    if run is None:
        raise NnlmError(_why_no_run(location))
    return run


def output_around(place: Location) -> Location | None:
    """The local output that this file or folder is a part of."""
    folders = map(Location.parse, Path(place.key).parents if place.is_local else ())
    return next((each for each in folders if (each / layout.MARKER_NAME).exists()), None)


def _why_no_run(place: Location) -> str:
    if (place / layout.MARKER_NAME).exists():
        return (
            f"{place} holds no finished run: the first is still running, or has failed. "
            f"See {place / layout.LOGS}. The same command goes on from where it stopped."
        )
    cause = "does not exist" if place.is_local and not place.exists() else "holds no finished run"
    if output := output_around(place):
        return f"{place} {cause}. Name the whole output: {output}"
    return f"{place} {cause}. First name the folder that `nnlm run PATH -o OUT` has made."

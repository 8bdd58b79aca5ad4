"""Published runs. A run is a list of stage builds, and `latest` names one run."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from nnlm.errors import NnlmError
from nnlm.store import layout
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
        return not any(record.damaged_files() for record in self.stages.values())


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
) -> PublishedRun:
    """Describe a run in its folder. On a local disk, link each public stage there by its name."""
    links = dict(public_names) if folder.is_local else {}
    sharers = Counter(links.values())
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
            "record": record.as_json() | {"recipe": {}, "shelved": {}},
        }
        for stage, record in records.items()
    }
    (folder / layout.RUN_NAME).write_json(
        {
            "format": layout.FORMAT_VERSION,
            "published": datetime.now(UTC).isoformat(),
            "settings": settings,
            "stages": stages,
        }
    )
    return read_run(folder)


def _link(link: Location, target: Location) -> None:
    """Relative, so that the output folder can be moved."""
    with link.draft() as draft:
        draft.symlink_to(os.path.relpath(target.path, link.parent.path))


def set_latest(run: PublishedRun) -> None:
    latest = run.folder.parent.parent / layout.LATEST
    if latest.is_local:
        _link(latest, run.folder)
    else:
        latest.write_bytes(f"{layout.RUNS}/{run.id}\n".encode())


def read_run(folder: Location) -> PublishedRun:
    run = (folder / layout.RUN_NAME).read_json()
    check_format(run["format"], folder)
    stages = Builds()
    for stage, entry in run["stages"].items():
        build = folder.parent.parent / layout.STAGES / stage / entry["build"]
        # Through its link, so that a copy of the run's folder alone opens too.
        stages[stage] = Record(
            folder / entry["link"] if entry["link"] else build, **entry["record"]
        )
    builds = {stage: entry["build"] for stage, entry in run["stages"].items()}
    return PublishedRun(folder, run["settings"], stages, builds, run["published"])


def latest_run(root: Location) -> PublishedRun | None:
    return _run_at(root / layout.LATEST)


def _run_at(place: Location) -> PublishedRun | None:
    if place.is_local:  # Resolved now, so that a later run cannot change what this reader sees.
        place = Location.parse(os.path.realpath(place.path))
    elif place.name == layout.LATEST and place.info().is_file:
        place = place.parent / place.read_bytes().decode().strip()
    return read_run(place) if (place / layout.RUN_NAME).exists() else None


def open_run(place: str | os.PathLike[str] | Location) -> PublishedRun:
    """The latest run of an output, or the run in this very folder."""
    location = place if isinstance(place, Location) else Location.parse(place)
    run = latest_run(location) or _run_at(location)
    if run is None:
        raise NnlmError(f"{location} holds no finished run. Make one with `nnlm run PATH -o OUT`.")
    return run

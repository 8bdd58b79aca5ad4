"""Frees the space of old runs. It deletes only files that a record names as ours."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime

from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.history import hold_of, list_runs
from nnlm.store.location import Location
from nnlm.store.record import RECORD_NAME, Record
from nnlm.store.runs import PublishedRun, latest_run
from nnlm.store.store import Store

# An object store has no lock, so anything this recent may be a running run's.
RECENT_SECONDS = 24 * 3600

Files = dict[Location, int]
"""With their sizes, in the order in which they can go."""


@dataclass(frozen=True)
class Cleaning:
    runs: list[str]
    files: Files


def clean(
    store: Store, keep: int, *, dry_run: bool = False, recent_seconds: float = RECENT_SECONDS
) -> Cleaning:
    if store.has_other_writer():
        raise NnlmError(f"A run is writing to {store.root}. Clean when it has ended.")
    with nullcontext() if dry_run else store.writing():
        return clean_as_writer(store, keep, dry_run=dry_run, recent_seconds=recent_seconds)


def clean_as_writer(
    store: Store, keep: int, *, dry_run: bool = False, recent_seconds: float = RECENT_SECONDS
) -> Cleaning:
    """Keep `latest`, the newest `keep` runs, and whatever a run since has left to resume from."""
    cleaning = _plan(store, keep, time.time() - (0 if store.root.is_local else recent_seconds))
    if not dry_run:
        _delete(cleaning.files, store.root)
    return cleaning


def _plan(store: Store, keep: int, settled: float) -> Cleaning:
    runs = list_runs(store.root)
    if not runs:
        return Cleaning([], {})
    kept = _kept_runs(runs, latest_run(store.root), keep, settled)
    old = [run for run in runs if run.id not in {run.id for run in kept}]
    files: Files = {}
    for run in old:
        files |= _run_files(run)
    # What came after the newest run is a stopped run's, and the next one goes on from it.
    settled = min(settled, _seconds(runs[0].published))
    for stage in (store.root / layout.STAGES).children():
        if not stage.info().is_file:
            needed = {run.builds.get(stage.name) for run in kept}
            files |= _stage_files(store, stage, needed, settled)
    oldest = min(run.id for run in kept)
    for name, size in (store.root / layout.LOGS).file_sizes().items():
        log, run_id = store.root / layout.LOGS / name, name.removesuffix(".log")
        if layout.RUN_ID.fullmatch(run_id) and run_id not in {run.id for run in kept}:
            is_old = run_id < oldest or run_id in {run.id for run in old}
            files |= {log: size} if is_old and _changed(log) < settled else {}
    return Cleaning([run.id for run in old], files)


def _kept_runs(
    runs: list[PublishedRun], latest: PublishedRun | None, keep: int, settled: float
) -> list[PublishedRun]:
    # Refused runs must not push out the good ones. The newest stays, so that its hold does.
    good = [run for run in runs if not hold_of(run)]
    recent = [run for run in runs if _seconds(run.published) > settled]
    return [runs[0], *good[:keep], *recent, *([latest] if latest else [])]


def _run_files(run: PublishedRun) -> Files:
    links = []
    if run.folder.is_local:
        links = [
            Location.parse(path)
            for record in run.stages.values()
            for path in (record.folder.path, *(f"{record.folder.path}/{f}" for f in record.files))
            if os.path.islink(path) and path.startswith(run.folder.path)
        ]
    return dict.fromkeys([run.folder / layout.RUN_NAME, run.folder / layout.HOLD_NAME, *links], 0)


def _stage_files(store: Store, stage: Location, needed: set[str | None], settled: float) -> Files:
    files: Files = {}
    shelved: set[str] = set()
    for record in store.builds(stage.name):
        if record.folder.name in needed or _seconds(record.finished) > settled:
            shelved |= record.shelved.keys()
        else:
            files |= _build_files(record)
    for folder in stage.children():
        is_attempt = (
            layout.BUILD_NAME.fullmatch(folder.name) and not (folder / RECORD_NAME).exists()
        )
        if is_attempt or layout.SCRATCH_NAME.fullmatch(folder.name):
            files |= _unfinished_files(folder, settled)
    for unit in _units(stage / layout.SHELF):
        files |= _unit_files(unit, shelved, settled)
    return files


def _build_files(record: Record) -> Files:
    found = record.folder.file_sizes()
    files = {record.folder / name: size for name, size in found.items() if name in record.files}
    if found.keys() - {RECORD_NAME, *record.files}:
        return files  # Without its record, the folder would be swept away with the user's file.
    return {record.folder / RECORD_NAME: found[RECORD_NAME]} | files


def _unfinished_files(folder: Location, settled: float) -> Files:
    files = {folder / name: size for name, size in folder.file_sizes().items()}
    return files if all(_changed(file) < settled for file in files) else {}


def _units(shelf: Location) -> Iterator[Location]:
    for folder in shelf.children():
        if not folder.info().is_file:
            yield from (
                unit for unit in folder.children() if layout.UNIT_FOLDER.fullmatch(unit.name)
            )


def _unit_files(unit: Location, shelved: set[str], settled: float) -> Files:
    description = unit / layout.ENTRY_NAME
    if not description.exists():
        return _unfinished_files(unit, settled)
    sizes = description.read_json()["file_sizes"]
    is_needed = any(f"{unit.parent.name}/{unit.name}/{name}" in shelved for name in sizes)
    if is_needed or _changed(description) > settled:
        return {}
    found = unit.file_sizes()
    files = {unit / name: size for name, size in found.items() if name in sizes}
    return files if found.keys() - {layout.ENTRY_NAME, *sizes} else files | {description: 0}


def _delete(files: Iterable[Location], root: Location) -> None:
    folders = set()
    for file in files:
        with suppress(FileNotFoundError):
            os.unlink(file.path) if file.is_local else file.filesystem.delete_file(file.path)
        while (file := file.parent) != root:
            folders.add(file)
    for folder in sorted(folders, reverse=True):  # The deepest first.
        if not folder.children():
            with suppress(OSError):
                os.rmdir(folder.path) if folder.is_local else folder.remove()


def _changed(file: Location) -> float:
    return (file.info().mtime_ns or 0) / 1e9


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()

"""Frees the space of old runs and of unfinished work. It spares files that the user put there."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime

import pyarrow.fs as pafs

from jobs.graph import STAGES
from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.checksums import read_if_whole
from nnlm.store.location import DRAFT_NAME, Location
from nnlm.store.record import RECORD_NAME, Record
from nnlm.store.runs import Hold, PublishedRun, latest_run, list_runs, run_folders, was_accepted
from nnlm.store.store import Store

# An object store has no lock, so anything this recent may be a running run's.
RECENT_SECONDS = 24 * 3600
NOTES = {file + layout.NOTE_SUFFIX for stage in STAGES.values() for file in stage.copies}

Files = dict[Location, int]
"""Files and whole folders with their sizes, in the order in which they can go."""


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
    """Keep `latest`, the newest `keep` runs, and the stages that a stopped run has built since."""
    cleaning = _plan(store, keep, time.time() - (0 if store.root.is_local else recent_seconds))
    if not dry_run:
        _delete(cleaning.files, store.root)
    return cleaning


def _plan(store: Store, keep: int, settled: float) -> Cleaning:
    root, is_alone = store.root, not store.has_other_writer()
    runs = list_runs(root)
    kept = {run.id: run for run in _kept_runs(runs, latest_run(root), keep, settled)}
    old = [run.id for run in runs if run.id not in kept]
    files: Files = {}
    for folder in run_folders(root):
        if folder.name in old or (is_alone and folder.name not in kept):
            files |= _run_files(folder)
    # What came after the newest run is a stopped run's, and the next one goes on from it.
    settled = min(settled, _seconds(runs[0].published) if runs else 0)
    for stage in (root / layout.STAGES).children():
        if not stage.info().is_file:
            needed = {run.builds.get(stage.name) for run in kept.values()}
            files |= _stage_files(store, stage, needed, settled, is_alone)
    for name, log in (root / layout.LOGS).files().items():
        run_id = name.removesuffix(".log")
        if layout.RUN_ID.fullmatch(run_id) and run_id not in kept:
            is_old = (run_id < min(kept, default="") or run_id in old) and _changed(log) < settled
            files |= {root / layout.LOGS / name: log.size} if is_old else {}
    for folder in (root, root / layout.LOGS) if is_alone else ():
        files |= {draft: 0 for draft in folder.children() if DRAFT_NAME.match(draft.name)}
    return Cleaning(old, files | dict.fromkeys(store.other_signs() if is_alone else (), 0))


def _kept_runs(
    runs: list[PublishedRun], latest: PublishedRun | None, keep: int, settled: float
) -> list[PublishedRun]:
    # Refused and damaged runs must not push out good ones. The newest stays, so that its hold does.
    good = [run for run in runs if not Hold.read(run.folder)]
    accepted = list(filter(was_accepted, runs))
    recent = [run for run in runs if _seconds(run.published) > settled]
    return [*runs[:1], *good[:keep], *accepted[:keep], *recent, *([latest] if latest else [])]


def _run_files(folder: Location) -> Files:
    """Whatever its description says, which may be damaged or never have been written."""
    own = [folder / layout.RUN_NAME, folder / layout.HOLD_NAME]
    for child in folder.children():
        if DRAFT_NAME.match(child.name) or _links_to_a_build(child):
            own.append(child)
        elif child.is_local and os.path.isdir(child.path) and not os.path.islink(child.path):
            own += filter(_links_to_a_build, child.children())
            own += [each for each in child.children() if each.name in NOTES]
    return dict.fromkeys(own, 0)


def _links_to_a_build(place: Location) -> bool:
    is_link = place.is_local and os.path.islink(place.path)
    return is_link and f"../../{layout.STAGES}/" in os.readlink(place.path)


def _stage_files(
    store: Store, stage: Location, needed: set[str | None], settled: float, is_alone: bool
) -> Files:
    files: Files = {}
    cached, builds = set[str](), {record.folder: record for record in store.builds(stage.name)}
    for record in builds.values():
        if record.folder.name in needed or _seconds(record.finished) > settled:
            cached |= {name.rpartition("/")[0] for name in record.cached}
        else:
            files |= _build_files(record)
    if not is_alone:  # The rest may be the other writer's.
        return files
    for folder in stage.children():
        is_attempt = layout.BUILD_NAME.fullmatch(folder.name) and folder not in builds
        if (is_attempt and folder.name not in needed) or layout.SCRATCH_NAME.fullmatch(folder.name):
            files[folder] = sum(folder.file_sizes().values())
    for entry in _cache_entries(stage / layout.CACHE):
        if f"{entry.parent.name}/{entry.name}" not in cached:
            files |= _entry_files(entry)
    return files


def _build_files(record: Record) -> Files:
    found = record.folder.file_sizes()
    files = {record.folder / name: size for name, size in found.items() if name in record.files}
    if found.keys() - {RECORD_NAME, *record.files}:
        return files  # Without its record, the folder would be swept away with the user's file.
    return {record.folder / RECORD_NAME: found[RECORD_NAME]} | files


def _cache_entries(cache: Location) -> Iterator[Location]:
    for folder in cache.children():
        if not folder.info().is_file:
            yield from (f for f in folder.children() if layout.ENTRY_FOLDER.fullmatch(f.name))


def _entry_files(entry: Location) -> Files:
    found, description = entry.file_sizes(), read_if_whole(entry / layout.ENTRY_NAME)
    if not description:
        return {entry: sum(found.values())}
    sizes = description["file_sizes"]
    files = {entry / name: size for name, size in found.items() if name in sizes}
    is_all = not found.keys() - {layout.ENTRY_NAME, *sizes}
    return files | ({entry / layout.ENTRY_NAME: found[layout.ENTRY_NAME]} if is_all else {})


def _delete(files: Iterable[Location], root: Location) -> None:
    folders = set()
    for file in files:
        file.remove()
        folders.update(file.parents(root)[:-1])
    for folder in sorted(folders, reverse=True):  # The deepest first.
        if not folder.children():
            with suppress(OSError):
                os.rmdir(folder.path) if folder.is_local else folder.remove()


def _changed(file: pafs.FileInfo) -> float:
    return (file.mtime_ns or 0) / 1e9


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()

"""An output folder, as its writer sees it: the builds of each stage, named by fingerprint."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import filelock

from nnlm.errors import NnlmError, TransientError
from nnlm.store import layout
from nnlm.store.checksums import Inventory, Spread, read_if_whole, write_sealed
from nnlm.store.location import UNFINISHED_PREFIX, WRITTEN, Location
from nnlm.store.names import fingerprint, unique_name
from nnlm.store.periodic import periodically
from nnlm.store.record import RECORD_NAME, Facts, Record
from nnlm.store.runs import check_format, list_runs

SIGN_SECONDS = 60


class Store:
    def __init__(self, root: Location) -> None:
        self.root = root
        self._sign = root / layout.WRITERS / unique_name("writer")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the output. The system frees a dead holder's lock; an object store has none."""
        self._claim()
        with self._locked() if self.root.is_local else self._announced():
            self._sweep()
            try:
                yield
            finally:
                self._sweep()

    def _locked(self) -> AbstractContextManager[object]:
        try:
            return filelock.FileLock((self.root / layout.LOCK_NAME).path).acquire(timeout=0)
        except filelock.Timeout:
            raise TransientError(
                f"Another run is writing to {self.root}. Wait for it, or choose another output."
            ) from None

    @contextmanager
    def _announced(self) -> Iterator[None]:
        """Writers to an object store cannot harm each other, but cleaning must know of them."""

        def announce() -> None:
            with self._sign.upload(0):
                pass

        announce()
        try:
            with periodically(announce, SIGN_SECONDS):
                yield
        finally:
            with suppress(OSError):
                self._sign.remove()

    def has_other_writer(self) -> bool:
        """In an object store. On a local disk, `writing` finds out."""
        times = (sign.info().mtime_ns or 0 for sign in self.other_signs())
        return any(time.time() - written / 1e9 < 10 * SIGN_SECONDS for written in times)

    def other_signs(self) -> list[Location]:
        return [sign for sign in self._sign.parent.children() if sign != self._sign]

    def _claim(self) -> None:
        marker = self.root / layout.MARKER_NAME
        if not (self.is_claimed() and read_if_whole(marker)):
            write_sealed(marker, {"format": layout.FORMAT_VERSION})
            self.root.parent.sync()

    def is_claimed(self) -> bool:
        """Whether the folder is an output already. Raises if it cannot be one."""
        marker = self.root / layout.MARKER_NAME
        if self.root.info().is_file:
            raise NnlmError(f"The output {self.root} is a file. Choose a folder.")
        if marker.exists():
            if stored := read_if_whole(marker):
                check_format(stored["format"], self.root)
            return True
        for taken in self.root.children():
            if taken.name in (layout.LATEST, layout.RUNS, layout.STAGES):
                raise NnlmError(f"{taken} was not written by nnlm. Choose another output folder.")
        return False

    def _sweep(self) -> None:
        """Free the space of failed attempts. Only the lock shows that nobody is still at one."""
        if not self.root.is_local:
            return
        for stage in (self.root / layout.STAGES).children():
            for folder in self._attempts(stage.name) if os.path.isdir(stage.path) else ():
                if not (folder / RECORD_NAME).exists() and not self._is_in_a_run(folder):
                    folder.remove()

    def _is_in_a_run(self, build: Location) -> bool:
        return any(build.name in run.builds.values() for run in list_runs(self.root))

    def stage_folder(self, stage: str) -> Location:
        return self.root / layout.STAGES / stage

    def _attempts(self, stage: str) -> list[Location]:
        folders = self.stage_folder(stage).children()
        return [folder for folder in folders if layout.BUILD_NAME.fullmatch(folder.name)]

    def builds(self, stage: str, recipe: dict[str, Any] | None = None) -> list[Record]:
        """The finished builds of a stage, or just those of one recipe, newest first."""
        prefix = fingerprint(recipe) if recipe else ""
        folders = (folder for folder in self._attempts(stage) if folder.name.startswith(prefix))
        records = filter(None, map(Record.read, folders))
        return sorted(records, key=lambda record: record.finished, reverse=True)

    def new_attempt(self, stage: str, recipe: dict[str, Any]) -> Location:
        """A folder of its own, so that two writers to an object store cannot mix their files."""
        return self.stage_folder(stage) / unique_name(fingerprint(recipe))

    def scratch(self, attempt: Location) -> Location:
        """Under a lock, one attempt takes over another's. Elsewhere that may still be at work."""
        name = attempt.name.partition("-")[0] if self.root.is_local else attempt.name
        return attempt.parent / (layout.SCRATCH_PREFIX + name)

    def other_scratch(self, attempt: Location) -> list[Location]:
        """That of the other attempts at the same recipe."""
        start, own = layout.SCRATCH_PREFIX + attempt.name.partition("-")[0], self.scratch(attempt)
        return [f for f in attempt.parent.children() if f.name.startswith(start) and f != own]

    def commit(
        self,
        folder: Location,
        recipe: dict[str, Any],
        facts: Facts,
        *,
        digest: str | None,
        cache_folders: Sequence[str],
        started: float,
        spread: Spread,
    ) -> Record:
        """Take stock of a build's files, and write its record only when all are safe."""
        stage, cache = folder.parent.name, folder.parent / layout.CACHE
        own = Inventory.take(folder, finished_files(folder), spread)
        in_cache = {
            f"{entry}/{name}": size
            for entry in cache_folders
            for name, size in finished_files(cache / entry).items()
        }
        found = {folder / name for name in own.sizes} | {cache / name for name in in_cache}
        places = tuple(f"{each}/" for each in (folder, *(cache / name for name in cache_folders)))
        if missing := sorted(_take_written(places) - found):
            raise TransientError(f"{missing[0]} was written, but is not there now. Run again.")
        facts = json.loads(json.dumps(facts))
        record = Record(
            folder=folder,
            stage=stage,
            recipe=recipe,
            digest=digest or self._digest(stage, recipe, facts),
            facts=facts,
            files=own.sizes,
            checksums=own.checksums,
            cached=in_cache,
            cached_checksums=Inventory.take(cache, in_cache, spread).checksums,
            seconds=round(time.perf_counter() - started, 3),
            finished=datetime.now(UTC).isoformat(),
        )
        record.write()
        for parent in folder.parents(self.root):
            parent.sync()
        self.scratch(folder).remove()
        if (others := self.other_scratch(folder)) and not self.has_other_writer():
            for scratch in others:
                scratch.remove()
        return record

    def _digest(self, stage: str, recipe: dict[str, Any], facts: Facts) -> str:
        """The result counts too: it tells how rows lie in files, which follows the cluster."""
        for earlier in self.builds(stage, recipe):
            if facts.items() <= earlier.facts.items():
                return earlier.digest
        return fingerprint([recipe, facts])


def _take_written(folders: tuple[str, ...]) -> set[Location]:
    taken = {file for file in WRITTEN.copy() if str(file).startswith(folders)}
    WRITTEN.difference_update(taken)
    return taken


def finished_files(folder: Location) -> dict[str, int]:
    """Their sizes. What a killed task left half written is removed."""
    files = folder.file_sizes()
    for name in [name for name in files if UNFINISHED_PREFIX in name]:
        (folder / name).remove()
        del files[name]
    return files

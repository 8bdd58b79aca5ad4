"""An output folder, as its writer sees it: the builds of each stage, named by fingerprint."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import filelock

from nnlm.errors import NnlmError, TransientError
from nnlm.store import layout
from nnlm.store.location import UNFINISHED_PREFIX, Location
from nnlm.store.names import fingerprint, unique_name
from nnlm.store.periodic import periodically
from nnlm.store.record import RECORD_NAME, Facts, Record
from nnlm.store.runs import check_format

SIGN_SECONDS = 60


class Store:
    def __init__(self, root: Location) -> None:
        self.root = root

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
        sign = self.root / layout.WRITERS / unique_name("writer")
        sign.write_bytes(b"")
        try:
            with periodically(lambda: sign.write_bytes(b""), SIGN_SECONDS):
                yield
        finally:
            with suppress(OSError):
                sign.remove()

    def has_other_writer(self) -> bool:
        """In an object store. On a local disk, `writing` finds out."""
        times = (sign.info().mtime_ns or 0 for sign in (self.root / layout.WRITERS).children())
        return any(time.time() - written / 1e9 < 10 * SIGN_SECONDS for written in times)

    def _claim(self) -> None:
        if not self.is_claimed():
            (self.root / layout.MARKER_NAME).write_json({"format": layout.FORMAT_VERSION})

    def is_claimed(self) -> bool:
        """Whether the folder is an output already. Raises if it cannot be one."""
        marker = self.root / layout.MARKER_NAME
        if self.root.info().is_file:
            raise NnlmError(f"The output {self.root} is a file. Choose a folder.")
        if marker.exists():
            check_format(marker.read_json()["format"], self.root)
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
                if not (folder / RECORD_NAME).exists():
                    folder.remove()

    def stage_folder(self, stage: str) -> Location:
        return self.root / layout.STAGES / stage

    def _attempts(self, stage: str) -> list[Location]:
        folders = self.stage_folder(stage).children()
        return [folder for folder in folders if layout.BUILD_NAME.fullmatch(folder.name)]

    def builds(self, stage: str, recipe: dict[str, Any] | None = None) -> list[Record]:
        """The finished builds of a stage, or just those of one recipe, newest first."""
        prefix = fingerprint(recipe) if recipe else ""
        records = [
            Record.read(folder)
            for folder in self._attempts(stage)
            if folder.name.startswith(prefix) and (folder / RECORD_NAME).exists()
        ]
        return sorted(records, key=lambda record: record.finished, reverse=True)

    def new_attempt(self, stage: str, recipe: dict[str, Any]) -> Location:
        """A folder of its own, so that two writers to an object store cannot mix their files."""
        return self.stage_folder(stage) / unique_name(fingerprint(recipe))

    def scratch(self, stage: str, recipe: dict[str, Any]) -> Location:
        return self.stage_folder(stage) / (layout.SCRATCH_PREFIX + fingerprint(recipe))

    def commit(
        self,
        folder: Location,
        recipe: dict[str, Any],
        facts: Facts,
        digest: str | None,
        shelved: dict[str, int],
        seconds: float,
    ) -> Record:
        files = folder.file_sizes()
        for name in [name for name in files if UNFINISHED_PREFIX in name]:  # Of a killed task.
            (folder / name).remove()
            del files[name]
        facts = json.loads(json.dumps(facts))
        record = Record(
            folder=folder,
            stage=folder.parent.name,
            recipe=recipe,
            digest=digest or self._digest(folder.parent.name, recipe, facts),
            shelved=shelved,
            facts=facts,
            files=files,
            seconds=round(seconds, 3),
            finished=datetime.now(UTC).isoformat(),
        )
        record.write()
        self.scratch(record.stage, recipe).remove()
        return record

    def _digest(self, stage: str, recipe: dict[str, Any], facts: Facts) -> str:
        """The result counts too: it tells how rows lie in files, which follows the cluster."""
        for earlier in self.builds(stage, recipe):
            if facts.items() <= earlier.facts.items():
                return earlier.digest
        return fingerprint([recipe, facts])

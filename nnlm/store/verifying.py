"""`nnlm verify`: reads every file of an output's runs, and compares it with its checksum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.checksums import ANY_TIME, DamagedFile, Inventory, read_sealed
from nnlm.store.location import Location
from nnlm.store.record import RECORD_NAME, Record
from nnlm.store.runs import Hold, PublishedRun, latest_folder, mark_damaged, read_run, run_folders


@dataclass
class Verification:
    """Runs share builds, so it remembers what it has read."""

    sizes: dict[Location, int] = field(default_factory=dict)
    unsummed: set[Location] = field(default_factory=set)
    """Stored without a checksum, so that only their sizes were compared."""
    damaged: dict[Location, None] = field(default_factory=dict)
    _builds: dict[Location, list[Location]] = field(default_factory=dict)

    def of_run(self, folder: Location) -> list[Location]:
        """Its damaged files."""
        found = _unreadable(folder / layout.RUN_NAME)
        if not found and (run := read_run(folder)):
            found = list(self._in_stages(run))
        self.damaged |= dict.fromkeys([*found, *_unreadable(folder / layout.HOLD_NAME)])
        return found

    def _in_stages(self, run: PublishedRun) -> Iterator[Location]:
        root = run.folder.parent.parent
        is_copy = not (root / layout.MARKER_NAME).exists()
        for stage, shown in run.stages.items():
            build = root / layout.STAGES / stage / run.builds[stage]
            if is_copy:  # It has just the public stages.
                yield from self._in(shown.inventory) if shown.folder != build else ()
                continue
            if build not in self._builds:
                self._builds[build] = self._in_build(build, shown)
            links = (shown.folder / name for name in shown.inventory.damaged())
            yield from self._builds[build] or links

    def _in_build(self, build: Location, shown: Record) -> list[Location]:
        if record := Record.read(build):
            return self._in(record.inventory) + self._in(record.cache)
        return [build / RECORD_NAME, *self._in(Inventory(build, shown.files, shown.checksums))]

    def _in(self, files: Inventory) -> list[Location]:
        self.sizes |= {files.folder / name: size for name, size in files.sizes.items()}
        self.unsummed |= {files.folder / name for name in files.sizes.keys() - files.checksums}
        return [files.folder / name for name in files.damaged(ANY_TIME)]


def verify(place: Location, run_id: str | None = None) -> Verification:
    """Of one run, or of all but the earlier ones that are known to be damaged.

    A damaged run is marked, which makes the next run read all that it would reuse.
    """
    verification = Verification()
    if not (place / layout.MARKER_NAME).exists():
        if not (place / layout.RUN_NAME).exists():
            raise NnlmError(f"{place} is neither an output of nnlm nor one of its runs.")
        folders = [place.resolved()]
    else:
        verification.damaged |= dict.fromkeys(_damage_at_the_top(place))
        folders = _chosen_runs(place, run_id)
    for folder in folders:
        found = verification.of_run(folder)
        with suppress(OSError):  # Whoever verifies may only be allowed to read.
            mark_damaged(folder, found)
    return verification


def _unreadable(file: Location) -> list[Location]:
    try:
        read_sealed(file)
    except DamagedFile:
        return [file]
    return []


def _damage_at_the_top(root: Location) -> Iterator[Location]:
    yield from _unreadable(root / layout.MARKER_NAME)
    if root / layout.LATEST in root.children():
        latest = latest_folder(root)
        if not (latest and (latest / layout.RUN_NAME).exists()):
            yield root / layout.LATEST


def _chosen_runs(root: Location, run_id: str | None) -> list[Location]:
    folders, latest = run_folders(root), latest_folder(root)
    if run_id is None:
        return [
            folder
            for folder in folders
            if (latest and folder.name == latest.name)
            or not ((hold := Hold.read(folder)) and hold.kind == "damaged")
        ]
    if root / layout.RUNS / run_id not in folders:
        raise NnlmError(f"There is no run {run_id!r}. `nnlm runs` lists them.")
    return [root / layout.RUNS / run_id]

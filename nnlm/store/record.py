"""The record of a built stage. It is written last, so a folder without one is unfinished."""

from dataclasses import dataclass, field, fields
from math import inf
from typing import Any, Self

from nnlm.errors import NnlmError
from nnlm.store.checksums import (
    ANY_TIME,
    CheckedLocation,
    Inventory,
    Spread,
    in_threads,
    read_if_whole,
    write_sealed,
)
from nnlm.store.layout import CACHE
from nnlm.store.location import Location
from nnlm.store.results import Result

# Spark and pyarrow pass over names that start with an underscore.
RECORD_NAME = "_record.json"

Facts = dict[str, Any]


@dataclass(frozen=True)
class Record:
    folder: Location
    stage: str
    recipe: dict[str, Any]
    """All that the result depends on: the stage's version, settings, inputs and source files."""
    digest: str
    """Stands for the content in the recipes of later stages."""
    facts: Facts
    """The stage's result, as JSON. `Builds` gives it its type."""
    files: dict[str, int]
    """The size of each file, by path within the folder."""
    seconds: float
    finished: str
    checksums: dict[str, str] = field(default_factory=dict)
    cached: dict[str, int] = field(default_factory=dict)
    """The same for the files in the stage's cache that belong to this build."""
    cached_checksums: dict[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(self.files.values())

    @property
    def inventory(self) -> Inventory:
        return Inventory(self.folder, self.files, self.checksums)

    @property
    def cache(self) -> Inventory:
        return Inventory(self.folder.parent / CACHE, self.cached, self.cached_checksums)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "folder"}

    @classmethod
    def from_json(cls, folder: Location, stored: dict[str, Any]) -> Self:
        stored = {"cached": stored.get("shelved", {})} | stored  # Its name in the first release.
        return cls(folder, **{f.name: stored[f.name] for f in fields(cls) if f.name in stored})

    def write(self) -> None:
        write_sealed(self.folder / RECORD_NAME, self.as_json())

    @classmethod
    def read(cls, folder: Location) -> Self | None:
        """None if the build is unfinished, or its record is damaged."""
        stored = read_if_whole(folder / RECORD_NAME)
        return cls.from_json(folder, stored) if stored else None

    def damaged_files(self, *, thorough: bool = False, spread: Spread = in_threads) -> list[str]:
        """Unless `thorough`, only the files that were touched after the record are read."""
        since = ANY_TIME if thorough else (self.folder / RECORD_NAME).info().mtime_ns or inf
        return self.inventory.damaged(since, spread) + self.cache.damaged(since, spread)


@dataclass(frozen=True)
class Built[R: Result]:
    """A stage's build, as others read it."""

    folder: Location
    result: R
    digest: str
    size: int


class Builds(dict[str, Record]):
    """The builds of a run, by stage. Readers ask for one by the type of its result."""

    checks_reads = False
    """Whether files are compared with their checksums as they are read."""

    def find[R: Result](self, kind: type[R]) -> Built[R] | None:
        return self.need(kind) if kind.stage in self else None

    def need[R: Result](self, kind: type[R]) -> Built[R]:
        record = self[kind.stage]
        folder = record.folder
        if self.checks_reads:
            folder = CheckedLocation(folder.root, folder.key, record.inventory)
        return Built(folder, kind.from_json(record.facts), record.digest, record.size)

    def __missing__(self, stage: str) -> Record:
        raise NnlmError(f"This run has no {stage}. Run it again with `--only {stage}`.")

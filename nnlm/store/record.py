"""The record of a built stage. It is written last, so a folder without one is unfinished."""

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from nnlm.errors import NnlmError
from nnlm.store.layout import SHELF
from nnlm.store.location import Location
from nnlm.store.results import Result

# Spark and pyarrow pass over names that start with an underscore.
RECORD_NAME = "_record.json"

Facts = dict[str, Any]
R = TypeVar("R", bound=Result, covariant=True)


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
    shelved: dict[str, int]
    """The same for the files on the stage's shelf that belong to this build."""
    seconds: float
    finished: str

    @property
    def shelf(self) -> Location:
        return self.folder.parent / SHELF

    @property
    def size(self) -> int:
        return sum(self.files.values())

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "folder"}

    def write(self) -> None:
        (self.folder / RECORD_NAME).write_json(self.as_json())

    @classmethod
    def read(cls, folder: Location) -> Self:
        return cls(folder=folder, **(folder / RECORD_NAME).read_json())

    def damaged_files(self) -> list[str]:
        """The recorded files that are missing or have another size."""
        damaged = missing_files(self.files, self.folder.file_sizes())
        return damaged + missing_files(
            self.shelved, self.shelf.file_sizes() if self.shelved else {}
        )


@dataclass(frozen=True)
class Built(Generic[R]):
    """A stage's build, as others read it."""

    folder: Location
    result: R
    digest: str
    size: int


class Builds(dict[str, Record]):
    """The builds of a run, by stage. Readers ask for one by the type of its result."""

    def find(self, kind: type[R]) -> Built[R] | None:
        return self.need(kind) if kind.stage in self else None

    def need(self, kind: type[R]) -> Built[R]:
        record = self[kind.stage]
        return Built(record.folder, kind.from_json(record.facts), record.digest, record.size)

    def __missing__(self, stage: str) -> Record:
        raise NnlmError(f"This run has no {stage}. Run it again with `--only {stage}`.")


def missing_files(recorded: dict[str, int], found: dict[str, int]) -> list[str]:
    return [name for name, size in recorded.items() if found.get(name) != size]

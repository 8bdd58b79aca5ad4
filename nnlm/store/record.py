"""The record of a built stage. It is written last, so a folder without one is unfinished."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from nnlm.store.location import Location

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
    """Row counts and other figures that the stage returned."""
    files: dict[str, int]
    """The size of each file, by path within the folder."""
    seconds: float
    finished: str

    def write(self) -> None:
        fields = asdict(self)
        del fields["folder"]
        (self.folder / RECORD_NAME).write_json(fields)

    @classmethod
    def read(cls, folder: Location) -> Self:
        return cls(folder=folder, **(folder / RECORD_NAME).read_json())

    def damaged_files(self) -> list[str]:
        """The recorded files that are missing or have another size."""
        found = self.folder.file_sizes()
        return [name for name, size in self.files.items() if found.get(name) != size]

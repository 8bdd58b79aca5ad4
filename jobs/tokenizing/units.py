"""A unit is one large file or a pack of small ones: what is tokenized, shelved and reused whole."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from jobs.tokenizing.cutter import Yield
from nnlm.corpus.files import SourceFile
from nnlm.corpus.manifest import PartInfo
from nnlm.corpus.tally import Tally
from nnlm.store.location import Location
from nnlm.store.record import missing_files

UNIT_NAME = "unit.json"
# What a file counts for beside its text, so that a pack of tiny ones stays a short task.
FILE_COST_BYTES = 1 << 10


def stamps(files: list[SourceFile]) -> dict[str, str]:
    return {file.source: file.stamp for file in files}


@dataclass(frozen=True)
class Unit:
    stamps: dict[str, str]
    parts: list[PartInfo]
    reject_paths: list[str]
    lines_before: dict[str, int]
    """For each piece but the first of a split file, by the piece's first byte."""
    tally: Tally
    file_sizes: dict[str, int]
    """Of what the unit holds, by path within its folder."""
    path: str

    @classmethod
    def of(cls, files: list[SourceFile], made: list[Yield], root: Location, path: str) -> Self:
        """From the yields of its tasks, first those that read pieces and then those of spills."""
        tally, lines_before = Tally.total(task.tally for task in made), {}
        lines: Counter[str] = Counter()
        for task in made:
            for source, start, count in task.line_counts:
                lines_before[str(start)] = lines[source] if start else 0
                lines[source] += count
        parts = [
            replace(
                part,
                segments=[
                    segment._replace(lines_before=lines_before[str(segment.piece_start)])
                    for segment in part.segments
                ],
            )
            for task in made
            for part in task.parts
            if part.tokens
        ]
        parts.sort(key=lambda part: part.segments[0].piece_start)
        rejects = [path for task in made for path in task.reject_paths]
        return cls(
            stamps(files), parts, rejects, lines_before, tally, (root / path).file_sizes(), path
        )

    def write(self, root: Location) -> None:
        fields = {"parts": list(map(vars, self.parts)), "tally": self.tally.as_json()}
        (root / self.path / UNIT_NAME).write_bytes(json.dumps(vars(self) | fields).encode())

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts = list(map(PartInfo.from_json, values["parts"]))
        return replace(cls(**values), parts=parts, tally=Tally.from_json(values["tally"]))


def shelved_units(shelf: Location) -> list[Unit]:
    """The whole units on this shelf, the largest packs first."""
    units = []
    for folder in shelf.children():
        found = folder.file_sizes()
        if UNIT_NAME in found:
            unit = Unit.from_json((folder / UNIT_NAME).read_json())
            units += [] if missing_files(unit.file_sizes, found) else [unit]
        elif shelf.is_local:  # Under the output's lock, so a failed run left it.
            folder.remove()
    return sorted(units, key=lambda unit: -len(unit.stamps))


def reuse(files: list[SourceFile], shelved: list[Unit]) -> tuple[list[Unit], list[SourceFile]]:
    """The units whose files are all still there and unchanged, and the files that are left."""
    wanted, reused = stamps(files), []
    for unit in shelved:
        if unit.stamps.items() <= wanted.items():
            reused.append(unit)
            for source in unit.stamps:
                del wanted[source]
    return reused, [file for file in files if file.source in wanted]


def pack(files: list[SourceFile], piece_bytes: int) -> Iterator[list[SourceFile]]:
    """Runs of files. One that is worth a task stands alone, so a change to it costs no other."""
    small: list[SourceFile] = []
    total = 0
    for file in files:
        cost = file.text_bytes
        is_large = cost >= piece_bytes // 4
        if small and (is_large or total + cost > piece_bytes):
            yield small
            small, total = [], 0
        if is_large:
            yield [file]
        else:
            small.append(file)
            total += cost + FILE_COST_BYTES
    if small:
        yield small

"""Telling whether stored files are still what was written."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import pyarrow as pa
import xxhash

from nnlm.errors import NnlmError
from nnlm.process import cores
from nnlm.store.location import Location

# A file's checksum is the XXH3 of each such range, end to end, so that tasks can share a large one.
RANGE_BYTES = 256 << 20
READ_BYTES, LOCAL_READ_BYTES, THREADS = 16 << 20, 1 << 20, 8
_SEAL = b'{"checksum":"%s",'


class DamagedFile(NnlmError):
    def __init__(self, file: object, state: str = "is damaged") -> None:
        super().__init__(
            f"{file} {state}. `nnlm verify OUT` lists all damage, and the next run then builds it "
            "again."
        )


class Range(NamedTuple):
    file: Location
    start: int
    size: int


Spread = Callable[[Callable[[Range], str], Sequence[Range]], Iterable[str]]
"""Like `map`."""


def in_threads(function: Callable[[Range], str], ranges: Sequence[Range]) -> list[str]:
    return cores.in_threads(function, ranges, THREADS)


@dataclass(frozen=True)
class Inventory:
    """The files that belong in a folder, by their paths within it."""

    folder: Location
    sizes: dict[str, int]
    checksums: dict[str, str]
    """The first release stored none."""

    @classmethod
    def take(cls, folder: Location, sizes: dict[str, int], spread: Spread = in_threads) -> Self:
        """Read the files back from the store, and see that they outlast a loss of power."""
        inventory = cls(folder, sizes, checksums_of(folder, sizes, spread, sync=True))
        for parent in {parent for name in sizes for parent in (folder / name).parents(folder)}:
            parent.sync()
        return inventory

    def damaged(
        self, changed_after: float = float("inf"), spread: Spread = in_threads
    ) -> list[str]:
        """The files that are gone, have another size, or were changed then and read otherwise."""
        found = self.folder.files() if self.sizes else {}
        lost = [n for n, size in self.sizes.items() if n not in found or found[n].size != size]
        suspects = {
            name: self.sizes[name]
            for name in self.checksums.keys() - lost
            if (found[name].mtime_ns or 0) > changed_after
        }
        read = checksums_of(self.folder, suspects, spread)
        return lost + sorted(name for name in read if read[name] != self.checksums[name])


ANY_TIME = float("-inf")
"""As `changed_after`, it has every file read."""


def checksums_of(
    folder: Location, sizes: dict[str, int], spread: Spread, *, sync: bool = False
) -> dict[str, str]:
    ranges = {
        (name, start): Range(folder / name, start, min(size - start, RANGE_BYTES))
        for name, size in sizes.items()
        for start in range(0, size or 1, RANGE_BYTES)
    }
    checksums = dict.fromkeys(sizes, "")
    hashes = spread(partial(_hash_range, sync), list(ranges.values()))
    for (name, _), hashed in zip(ranges, hashes, strict=True):
        checksums[name] += hashed
    return checksums


def _hash_range(sync: bool, part: Range) -> str:
    file, hashed, end = part.file, xxhash.xxh3_64(), part.start + part.size
    step = LOCAL_READ_BYTES if file.is_local else READ_BYTES
    with file.filesystem.open_input_file(file.path) as source:
        for start in range(part.start, end, step):
            hashed.update(source.read_at(min(step, end - start), start))
    if sync:
        file.sync()
    return hashed.hexdigest()


@dataclass(frozen=True)
class CheckedLocation(Location):
    """A published build's folder, or a place in it. What is read is compared with the record.

    A file of more than one range is compared by its size alone.
    """

    inventory: Inventory | None = field(default=None, compare=False, repr=False)

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=f"{self.key.rstrip('/')}/{name}")

    def open(self) -> pa.NativeFile:
        try:
            source = super().open()
        except FileNotFoundError:
            raise lost_file(self) from None
        if not self.inventory:
            return source
        name = self.key.removeprefix(f"{self.inventory.folder.key}/")
        if source.size() != self.inventory.sizes.get(name, source.size()):
            raise DamagedFile(self)
        if name not in self.inventory.checksums or source.size() > RANGE_BYTES:
            return source
        with source:
            data = source.read_buffer()
        if xxhash.xxh3_64_hexdigest(data) != self.inventory.checksums[name]:
            raise DamagedFile(self)
        return pa.BufferReader(data)

    def read_bytes(self) -> bytes:
        with self.open() as source:
            return source.read()


def lost_file(file: Location) -> DamagedFile:
    return DamagedFile(
        file,
        "is gone. If its run was cleaned away after it was loaded, load the output again. "
        "Otherwise it was deleted",
    )


def write_sealed(file: Location, value: dict[str, Any], indent: int | None = 1) -> None:
    """As JSON whose first key is the checksum of all that follows."""
    rest = json.dumps(value, indent=indent).encode()[1:]
    file.write_bytes(_SEAL % xxhash.xxh3_64_hexdigest(rest).encode() + rest)


def read_sealed(file: Location) -> dict[str, Any] | None:
    """None if there is no such file. One that was stored without a checksum is taken as it is."""
    if (data := file.read_if_there()) is None:
        return None
    start, end = _SEAL.index(b"%"), len(_SEAL % bytes(16))
    seal = _SEAL % xxhash.xxh3_64_hexdigest(data[end:]).encode()
    is_sealed = data[:start] == seal[:start] or data[start:end] == seal[start:]
    try:
        if not is_sealed or data.startswith(seal):
            return {key: item for key, item in json.loads(data).items() if key != "checksum"}
    except ValueError:
        pass
    raise DamagedFile(file)


def read_if_whole(file: Location) -> dict[str, Any] | None:
    try:
        return read_sealed(file)
    except DamagedFile:
        return None

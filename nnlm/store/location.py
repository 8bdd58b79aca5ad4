"""A file or folder on a local disk or in any store that `pyarrow.fs` reaches."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as pafs

from nnlm.errors import NnlmError

UNFINISHED_PREFIX = ".writing-"


@cache
def _connect(root: str) -> tuple[pafs.FileSystem, str]:
    if not root:
        return pafs.LocalFileSystem(), ""
    try:
        filesystem, base = pafs.FileSystem.from_uri(root)
    except (pa.ArrowException, OSError) as error:
        raise NnlmError(f"Cannot open {root}: {error}") from error
    return filesystem, base.rstrip("/")


@dataclass(frozen=True, order=True)
class Location:
    """Holds no connection and no credential, so it can travel to executors and into records."""

    root: str
    """`scheme://authority`, or empty for a local disk."""
    key: str
    """The absolute path below the root, taken literally."""

    @classmethod
    def parse(cls, place: str | os.PathLike[str]) -> Self:
        text = os.fspath(place)
        scheme, separator, rest = text.partition("://")
        if not separator or "/" in scheme:
            return cls("", os.path.abspath(os.path.expanduser(text)))
        if scheme == "file":
            return cls("", os.path.abspath(unquote(rest)))
        authority, _, key = rest.partition("/")
        scheme = "s3" if scheme in ("s3a", "s3n") else scheme
        return cls(f"{scheme}://{authority}", f"/{key}".rstrip("/"))

    def __str__(self) -> str:
        return self.root + self.key

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.root, f"{self.key.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.root, os.path.dirname(self.key))

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def filesystem(self) -> pafs.FileSystem:
        return _connect(self.root)[0]

    @property
    def path(self) -> str:
        """The path as `filesystem` spells it."""
        return _connect(self.root)[1] + self.key

    def info(self) -> pafs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != pafs.FileType.NotFound

    def children(self) -> list[Self]:
        """The files and folders directly inside, sorted; none if this folder does not exist."""
        return sorted(self / entry.base_name for entry in self._entries(recursive=False))

    def file_sizes(self) -> dict[str, int]:
        """The size of every file below this folder, by relative path, sorted."""
        files = (entry for entry in self._entries(recursive=True) if entry.is_file)
        return dict(sorted((entry.path[len(self.path) + 1 :], entry.size) for entry in files))

    def _entries(self, *, recursive: bool) -> list[pafs.FileInfo]:
        selector = pafs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return self.filesystem.get_file_info(selector)

    def open(self) -> pa.NativeFile:
        """Open for random access. Local files are mapped, so Arrow reads them without a copy."""
        if self.is_local:
            return pa.memory_map(self.path)
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_file(self.path) as file:
            return file.read()

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Write a file that appears in one step, so a task may safely run twice."""
        if not self.is_local:
            with self.filesystem.open_output_stream(self.path, compression=None) as file:
                yield file
            return
        with self.draft() as draft, pa.OSFile(str(draft), "wb") as file:
            yield file

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A local path to fill, which replaces this location if the block succeeds."""
        draft = Path(self.parent.path, UNFINISHED_PREFIX + uuid.uuid4().hex)
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def write_bytes(self, data: bytes) -> None:
        with self.create() as file:
            file.write(data)

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=1).encode())

    def remove(self) -> None:
        """Delete this file, or this folder with all that it holds, if it exists."""
        with suppress(FileNotFoundError):
            if self.info().type == pafs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            else:
                self.filesystem.delete_file(self.path)

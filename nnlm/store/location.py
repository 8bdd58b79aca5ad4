"""A file or folder on a local disk or in any store that `pyarrow.fs` reaches."""

import errno
import json
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as pafs

from nnlm.errors import NnlmError
from nnlm.store.connections import AZURE, GOOGLE, HADOOP, connect

UNFINISHED_PREFIX = ".writing-"
DRAFT_NAME = re.compile(re.escape(UNFINISHED_PREFIX) + "[0-9a-f]{32}")
COPY_BYTES = 16 << 20
_CREDENTIALS_OR_OPTIONS = re.compile(r"^(?:[^/@]*:(?!\d+/)[^@]*@|.*\?\w+=)")

WRITTEN: "set[Location]" = set()
"""What this process and its Spark tasks have written, until a build's record accounts for it."""


@dataclass(frozen=True, order=True)
class Location:
    """Holds no connection and no credential, so it can travel to executors and into records."""

    root: str
    """`scheme://authority`, or empty for a local disk."""
    key: str
    """The absolute path below the root, taken literally."""

    @classmethod
    def parse(cls, place: str | os.PathLike[str] | Self) -> Self:
        if isinstance(place, Location):
            return place
        text = os.fspath(place)
        scheme, separator, rest = text.partition("://")
        if not separator or "/" in scheme:
            return cls("", os.path.abspath(os.path.expanduser(text)))
        if scheme == "file":
            return cls("", os.path.abspath(unquote(rest)))
        if _CREDENTIALS_OR_OPTIONS.match(rest):
            raise NnlmError(
                f"A {scheme}:// URI may hold no keys or options, since it is stored with the run. "
                "Use the environment, such as AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and "
                "AWS_ENDPOINT_URL."
            )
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
        folder = os.path.dirname(self.key)
        return type(self)(self.root, folder if self.is_local else folder.rstrip("/"))

    def parents(self, top: "Location") -> list[Self]:
        """The folders that hold it, up to and with `top`."""
        return [] if self.key == top.key else [self.parent, *self.parent.parents(top)]

    def resolved(self) -> Self:
        """Where links lead now, so that a later change to them goes unseen."""
        return self.parse(os.path.realpath(self.path)) if self.is_local else self

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def filesystem(self) -> pafs.FileSystem:
        return connect(self.root)[0]

    @property
    def path(self) -> str:
        """The path as `filesystem` spells it."""
        path = connect(self.root)[1] + self.key
        return path.lstrip("/") if self.root.startswith(AZURE) else path

    def info(self) -> pafs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != pafs.FileType.NotFound

    def entries(self) -> list[pafs.FileInfo]:
        """The files and folders directly inside; none if this folder does not exist."""
        if not self.root.startswith(GOOGLE):
            return self._listing(recursive=False)
        # There, a flat listing leaves out every folder that has no marker object.
        entries = {}
        for entry in self._listing(recursive=True):
            name, is_deeper, _ = entry.path[len(self.path) + 1 :].partition("/")
            folder = pafs.FileInfo(f"{self.path}/{name}", pafs.FileType.Directory)
            entries[name] = folder if is_deeper else entry
        return list(entries.values())

    def children(self) -> list[Self]:
        return sorted(self / entry.base_name for entry in self.entries())

    def files(self) -> dict[str, pafs.FileInfo]:
        """Every file below this folder, by relative path."""
        start = len(self.path) + 1
        return {each.path[start:]: each for each in self._listing(recursive=True) if each.is_file}

    def file_sizes(self) -> dict[str, int]:
        """Sorted by path."""
        return dict(sorted((name, file.size) for name, file in self.files().items()))

    def _listing(self, *, recursive: bool) -> list[pafs.FileInfo]:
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

    def read_if_there(self) -> bytes | None:
        """Surer than `exists`, to which HDFS answers no after any error."""
        try:
            return self.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Write a whole file or raise. A task may safely do so twice."""
        if self.is_local:
            with self.draft() as draft, _whole_file(draft) as file:
                yield file
            WRITTEN.add(self)
            return
        # Arrow cannot abandon an upload: after an error it would store the part that it has.
        with tempfile.NamedTemporaryFile(prefix="nnlm-") as spool:
            with _whole_file(Path(spool.name)) as file:
                yield file
            with pa.OSFile(spool.name) as source, self.upload(source.size()) as sink:
                while data := source.read_buffer(COPY_BYTES):
                    sink.write(data)

    @contextmanager
    def upload(self, size: int) -> Iterator[pa.NativeFile]:
        """Write straight to an object store. What arrives with another size is removed."""
        sink = self.filesystem.open_output_stream(self.path, compression=None)
        try:
            yield sink
        finally:
            sink.close()  # Only now is a small file sent.
            if (stored := self.info().size) != size:
                self.remove()
        if stored != size:
            raise OSError(f"{self} holds {stored or 0:,} of the {size:,} bytes written to it")
        WRITTEN.add(self)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A local path to fill, which replaces this location if the block succeeds."""
        draft = Path(self._draft().path)
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _draft(self) -> Self:
        return self.parent / f"{UNFINISHED_PREFIX}{uuid.uuid4().hex}-{self.name[-40:]}"

    def write_bytes(self, data: bytes) -> None:
        """Replace the file in one step, and for good: a kill or a loss of power leaves no half."""
        if self.is_local:
            with self.draft() as draft:
                with _whole_file(draft) as file:
                    file.write(data)
                self.parse(draft).sync()
            self.parent.sync()
            WRITTEN.add(self)
            return
        # These two empty a file when they open it.
        target = self._draft() if self.root.startswith(AZURE + HADOOP) else self
        with target.upload(len(data)) as sink:
            for start in range(0, len(data), COPY_BYTES):
                sink.write(memoryview(data)[start : start + COPY_BYTES])
        if target is not self:
            target.move_to(self)
            WRITTEN.remove(target)
            WRITTEN.add(self)

    def move_to(self, target: "Location") -> None:
        """Of a file, within its store."""
        try:
            self.filesystem.move(self.path, target.path)
        except pa.ArrowNotImplementedError:  # Azure without a hierarchical namespace.
            self.filesystem.copy_file(self.path, target.path)
            self.remove()

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=1).encode())

    def sync(self) -> None:
        """Wait until this file, or this folder's list of names, is on the disk."""
        if self.is_local:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts cannot.
                    raise
            finally:
                os.close(descriptor)

    def remove(self) -> None:
        """Delete this file or link, or this folder with all that it holds, if it exists."""
        with suppress(FileNotFoundError):
            if self.is_local and os.path.islink(self.path):
                os.unlink(self.path)
            elif (kind := self.info().type) == pafs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            elif kind != pafs.FileType.NotFound:  # For which HDFS has no error of its own.
                self.filesystem.delete_file(self.path)


@contextmanager
def _whole_file(path: Path) -> Iterator[pa.NativeFile]:
    """A mount of a remote store may drop data without an error."""
    with pa.OSFile(str(path), "wb") as file:
        yield file
        size = file.tell()
    if (stored := path.stat().st_size) != size:
        raise OSError(f"{path} holds {stored:,} of the {size:,} bytes written to it")

"""A file or folder on a local disk or in any store that `pyarrow.fs` reaches."""

import json
import os
import re
import tempfile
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

from nnlm.errors import NnlmError, TransientError

UNFINISHED_PREFIX = ".writing-"


# Where an S3 server other than Amazon's is. Unlike keys, these may be passed to executors.
S3_ADDRESS_VARIABLES = (
    "AWS_ENDPOINT_URL_S3",
    "AWS_ENDPOINT_URL",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
)
_CREDENTIALS_OR_OPTIONS = re.compile(r"^(?:[^/@]*:(?!\d+/)[^@]*@|.*\?\w+=)")


@cache
def _connect(root: str) -> tuple[pafs.FileSystem, str]:
    if not root:
        return pafs.LocalFileSystem(), ""
    try:
        if root.startswith("s3://"):
            return _connect_to_s3(bucket := root.removeprefix("s3://")), bucket
        filesystem, base = pafs.FileSystem.from_uri(root)
    except (pa.ArrowException, OSError) as error:
        kind = TransientError if "NETWORK_CONNECTION" in str(error) else NnlmError
        raise kind(f"Cannot open {root}: {error}") from error
    return filesystem, base.rstrip("/")


def _connect_to_s3(bucket: str) -> pafs.FileSystem:
    own_endpoint, endpoint, region, default_region = map(os.environ.get, S3_ADDRESS_VARIABLES)
    endpoint, region = own_endpoint or endpoint, region or default_region
    return pafs.S3FileSystem(
        endpoint_override=endpoint,
        region=region or ("us-east-1" if endpoint else pafs.resolve_s3_region(bucket)),
        allow_delayed_open=True,  # A small file then takes one request, not three.
        request_timeout=60,
    )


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
        if self.is_local:
            with self.draft() as draft, pa.OSFile(str(draft), "wb") as file:
                yield file
            return
        # Arrow cannot abandon an upload: after an error it would store the part that it has.
        with tempfile.NamedTemporaryFile(prefix="nnlm-") as spool:
            with pa.OSFile(spool.name, "wb") as file:
                yield file
            pafs.copy_files(
                spool.name, self.path, pafs.LocalFileSystem(), self.filesystem, use_threads=False
            )

    def stream(self) -> pa.NativeFile:
        """Write straight to an object store. An error leaves a part of the file there."""
        return self.filesystem.open_output_stream(self.path, compression=None)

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

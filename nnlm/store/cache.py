"""This machine's folder for files that can always be made again, such as compiled dictionaries."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nnlm.errors import NnlmError
from nnlm.process.folders import private_temporary_folder
from nnlm.store.location import Location
from nnlm.store.names import fingerprint
from nnlm.store.tables import as_numpy, read_arrow

MOST_BYTES = 8 << 30
# The files of a kind that were used last stay, however large they are.
ALWAYS_KEPT = 2


def cached_file(kind: str, key: str, make: Callable[[Path], None]) -> Path:
    """The file that `make` writes for `key`, made on first use."""
    file = _cache_folder() / kind / key
    if file.exists():
        with suppress(OSError):
            os.utime(file)  # Many mounts do not keep the time of access.
        return file
    from filelock import FileLock

    try:
        # The workers of a machine all want it at once, and one makes it while the others wait.
        with FileLock(file.parent / ".lock"):
            if not file.exists():
                with Location.parse(file).draft() as draft:
                    make(draft)
    except OSError as error:
        raise NnlmError(
            f"Cannot make {file}: {error}. XDG_CACHE_HOME can name another folder for such files."
        ) from error
    with suppress(FileNotFoundError):  # Another process is at it.
        _evict(file.parent)
    return file


def _cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "nnlm")
    if folder.parts[0] != "~":  # A container's user may have no home at all.
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else private_temporary_folder()


def _evict(folder: Path) -> None:
    files = sorted(folder.glob("[!.]*"), key=os.path.getmtime, reverse=True)
    totals = np.cumsum([file.stat().st_size for file in files])
    for place in np.flatnonzero(totals > MOST_BYTES):
        if place >= ALWAYS_KEPT:
            files[place].unlink()


def cached_array(kind: str, inputs: Any, make: Callable[[], np.ndarray]) -> np.ndarray:
    """`inputs` is all that the array depends on, in JSON's types."""

    def save(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, make())

    # Read, not mapped: numpy then puts it on huge pages, which random lookups need.
    return np.load(cached_file(kind, f"{fingerprint(inputs)}.npy", save))


def cached_arrays(
    kind: str, inputs: Any, make: Callable[[], list[np.ndarray]], types: Sequence[np.dtype]
) -> list[np.ndarray]:
    """The same for several flat arrays. They are mapped, so the machine's processes share them."""

    def save(path: Path) -> None:
        with pa.ipc.new_file(path, pa.schema({"bytes": pa.uint8()})) as writer:
            for array in make():
                writer.write_batch(pa.record_batch({"bytes": array.view(np.uint8)}))

    stored = read_arrow(Location.parse(cached_file(kind, f"{fingerprint(inputs)}.arrow", save)))
    return [as_numpy(a).view(dtype) for a, dtype in zip(stored[0].chunks, types, strict=True)]

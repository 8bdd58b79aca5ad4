"""This machine's folder for files that can always be made again, such as compiled dictionaries."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nnlm.errors import NnlmError
from nnlm.store.location import Location
from nnlm.store.names import fingerprint


def cached_file(kind: str, key: str, make: Callable[[Path], None], kept: int = 8) -> Path:
    """The file that `make` writes for `key`, made on first use. The last `kept` of a kind stay."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    file = home / "nnlm" / kind / key
    if not file.exists():
        try:
            with Location.parse(file).draft() as draft:
                make(draft)
        except OSError as error:
            raise NnlmError(
                f"Cannot make {file}: {error}. XDG_CACHE_HOME can name another folder than {home}."
            ) from error
        by_use = sorted(file.parent.glob("[!.]*"), key=os.path.getatime, reverse=True)
        for unused in by_use[kept:]:
            unused.unlink(missing_ok=True)
    return file


def cached_array(kind: str, inputs: Any, make: Callable[[], np.ndarray]) -> np.ndarray:
    """`inputs` is all that the array depends on, in JSON's types."""

    def save(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, make())

    # Read, not mapped: numpy then puts it on huge pages, which random lookups need.
    return np.load(cached_file(kind, f"{fingerprint(inputs)}.npy", save))

"""One large file that many tasks write."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jobs.stage import Work
from nnlm.arrays.spans import offsets_of
from nnlm.store.location import Location
from nnlm.store.tables import part_name

COPY_BYTES = 16 << 20
Render = Callable[[Any], Iterable[Any]]


class Share(NamedTuple):
    """An item that a task renders into exactly `size` bytes."""

    item: Any
    size: int


def write_joined(work: Work, name: str, sections: Sequence[bytes | Share], render: Render) -> None:
    """Write the sections end to end. `render` gives an item's buffers."""
    file = work.folder / name
    sizes = [len(section) if isinstance(section, bytes) else section.size for section in sections]
    starts = offsets_of(np.array(sizes)).tolist()
    placed = list(zip(starts, sections, strict=False))
    shares = [
        (start, section) for start, section in placed if isinstance(section, Share) and section.size
    ]
    for_each = partial(work.cluster.map, step=f"writing {name}", total_bytes=starts[-1])
    if file.is_local:
        _reserve(file, starts[-1])
        for start, section in placed:
            if isinstance(section, bytes):
                _write_at(file, start, [section], len(section))
        for_each(partial(_write_in_place, file, render), shares)
    else:  # An object cannot be written in the middle, so the driver streams the shares together.
        apart = work.scratch / work.folder.name
        for_each(partial(_write_apart, apart, render), shares)
        with file.stream() as sink:
            for start, section in placed:
                if isinstance(section, bytes):
                    sink.write(section)
                elif section.size:
                    with (apart / part_name(start, "bin")).open() as source:
                        sink.upload(source, COPY_BYTES)
                work.progress(f"joining {name}", start >> 20, starts[-1] >> 20, "MB")


def _reserve(file: Location, size: int) -> None:
    """Blocks that are set aside are filled faster, and a full disk shows before the work."""
    with file.create() as sink:
        if size and hasattr(os, "posix_fallocate"):
            os.posix_fallocate(sink.fileno(), 0, size)


def _write_in_place(file: Location, render: Render, task: tuple[int, Share]) -> None:
    start, share = task
    _write_at(file, start, render(share.item), share.size)


def _write_at(file: Location, start: int, buffers: Iterable[Any], size: int) -> None:
    with open(file.path, "r+b") as sink:
        sink.seek(start)
        sink.writelines(buffers)
        if sink.tell() != start + size:
            raise RuntimeError(f"{size} bytes were planned, and {sink.tell() - start} written")


def _write_apart(folder: Location, render: Render, task: tuple[int, Share]) -> None:
    start, share = task
    with (folder / part_name(start, "bin")).create() as sink:
        sink.writelines(render(share.item))

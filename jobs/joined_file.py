"""One large file that many tasks write."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from jobs.stage import Work
from nnlm.store.location import COPY_BYTES, Location
from nnlm.store.tables import part_name

# NFS may write a whole page where a part of it has changed. No system's pages are larger.
PAGE_BYTES = 64 << 10
# Arrow sends an object to S3 in parts of 10 MiB, and S3 takes 10,000.
LARGEST_S3_OBJECT = 10_000 * (10 << 20)
Render = Callable[[Any], Iterable[Any]]


class Share(NamedTuple):
    """An item that a task renders into exactly `size` bytes."""

    item: Any
    size: int


class _Placed(NamedTuple):
    start: int
    end: int
    section: bytes | Share


def write_joined(work: Work, name: str, sections: Sequence[bytes | Share], render: Render) -> None:
    """Write the sections end to end. `render` gives an item's buffers."""
    file, placed, size = work.folder / name, [], 0
    for section in sections:
        start, size = size, size + (len(section) if isinstance(section, bytes) else section.size)
        placed += [_Placed(start, size, section)] if size > start else []
    shares = [(start, section) for start, _, section in placed if isinstance(section, Share)]
    for_each = partial(work.cluster.map, step=f"writing {name}", total_bytes=size)
    if not file.is_local:  # An object cannot be written in the middle.
        for_each(partial(_write_apart, work.scratch, render), shares)
        _stream_together(work, file, placed)
        return
    with file.draft() as draft, draft.open("wb") as sink:
        if size and hasattr(os, "posix_fallocate"):  # A full disk then shows before the work.
            os.posix_fallocate(sink.fileno(), 0, size)
    edges = for_each(partial(_write_pages, file, render), shares)
    with open(file.path, "r+b") as whole:
        for start, data in [*(edge for task in edges for edge in task), *_literals(placed)]:
            _write_at(whole, start, data)


def _literals(placed: list[_Placed]) -> list[tuple[int, bytes]]:
    return [(start, section) for start, _, section in placed if isinstance(section, bytes)]


def _write_pages(
    file: Location, render: Render, task: tuple[int, Share]
) -> list[tuple[int, bytes]]:
    """Write the pages that are this share's alone, and return the rest with where it belongs."""
    at, share = task
    end, edges = at + share.size, []
    first = min(-(-at // PAGE_BYTES) * PAGE_BYTES, end)
    last = max(end // PAGE_BYTES * PAGE_BYTES, first)
    with open(file.path, "r+b") as sink:
        for buffer in render(share.item):
            data = memoryview(buffer).cast("B")
            head, tail = max(first - at, 0), max(last - at, 0)
            _write_at(sink, at + head, data[head:tail])
            edges += [(at, bytes(data[:head])), (at + tail, bytes(data[tail:]))]
            at += len(data)
    if at != end:
        raise RuntimeError(f"{share.size} bytes were planned, and {at - end + share.size} written")
    return [edge for edge in edges if edge[1]]


def _write_at(sink: BinaryIO, start: int, data: bytes | memoryview) -> None:
    if data:
        sink.seek(start)
        sink.write(data)


def _write_apart(folder: Location, render: Render, task: tuple[int, Share]) -> None:
    start, share = task
    with (folder / part_name(start, "bin")).create() as sink:
        sink.writelines(render(share.item))


def _stream_together(work: Work, file: Location, placed: list[_Placed]) -> None:
    """What S3 cannot take as one object becomes NAME.000, NAME.001 and so on."""
    objects: list[list[_Placed]] = []
    for each in placed:
        is_full = objects and each.end - objects[-1][0].start > LARGEST_S3_OBJECT
        if not objects or (is_full and file.root.startswith("s3://")):
            objects.append([])
        objects[-1].append(each)
    if not objects:
        file.write_bytes(b"")
    for number, held in enumerate(objects):
        target = file if len(objects) == 1 else file.parent / f"{file.name}.{number:03d}"
        with target.upload(held[-1].end - held[0].start) as sink:
            for start, end, section in held:
                if isinstance(section, bytes):
                    sink.write(section)
                else:
                    with (work.scratch / part_name(start, "bin")).open() as source:
                        while data := source.read_buffer(COPY_BYTES):
                            sink.write(data)
                work.progress(f"joining {file.name}", end >> 20, placed[-1].end >> 20, "MB")

"""What runs around each Spark task, on the executor."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from jobs.failures import as_text
from nnlm.errors import NnlmError, TransientError
from nnlm.process.garbage import freeze_new_modules
from nnlm.store.location import WRITTEN, Location

Blocks = Iterable[tuple[int, bytes]]
"""Each block with its destination."""
Rows = Iterable[tuple[int, tuple[int, int, bytes | None]]]
"""The same, with the number of the sender and the block's turn among those for that destination.

A sender's last turn for every destination has None for a block.
"""


def mend_pickling() -> None:
    """Spark 3.5's own copy of cloudpickle recurses for ever on Python 3.14."""
    if (pyspark := sys.modules.get("pyspark")) and pyspark.__version__.startswith("3."):
        import cloudpickle

        pyspark.serializers.cloudpickle = cloudpickle


@contextmanager
def as_task() -> Iterator[None]:
    mend_pickling()
    try:
        yield
    except NnlmError as error:
        raise RuntimeError(as_text(error)) from None
    # Spark collects garbage after each task, and numba's objects alone would take 50 ms to visit.
    freeze_new_modules()


def checked(check: Callable[[], None], rows: Iterable[Any]) -> Iterable[Any]:
    with as_task():
        check()
    return rows


def call(function: Callable[[Any], Any], item: Any) -> Any:
    with as_task():
        return function(item)


def with_written(result: Any) -> tuple[Any, list[Location]]:
    """And the files written for it, which the driver must find before it records the build."""
    return result, [WRITTEN.pop() for _ in range(len(WRITTEN))]


def by_destination(rows: np.ndarray, destinations: np.ndarray) -> Blocks:
    # numpy sorts small integers in linear time.
    destinations = destinations.astype(np.min_scalar_type(destinations.max(initial=0)))
    rows, counts = rows.take(np.argsort(destinations, kind="stable")), np.bincount(destinations)
    for destination, block in enumerate(np.split(rows, np.cumsum(counts)[:-1])):
        if len(block):
            yield destination, block.tobytes()


def scatter_blocks(
    scatter: Callable[[Any], Blocks], destinations: int, numbered_item: tuple[int, Any]
) -> Rows:
    number, item = numbered_item
    turns = [0] * destinations
    with as_task():
        for destination, block in scatter(item):
            yield int(destination), (number, turns[destination], block)
            turns[destination] += 1
    yield from ((destination, (number, turn, None)) for destination, turn in enumerate(turns))


def gather_blocks(
    gather: Callable[[int, list[bytes]], Any], senders: int, destination: int, rows: Rows
) -> list[Any]:
    return [call(partial(gather, destination), _in_order(rows, senders))]


def relay_blocks(
    relay: Callable[[int, list[bytes]], Blocks],
    senders: int,
    destinations: int,
    destination: int,
    rows: Rows,
) -> Rows:
    blocks = _in_order(rows, senders)
    return scatter_blocks(partial(relay, destination), destinations, (destination, blocks))


def _in_order(rows: Rows, senders: int) -> list[bytes]:
    """PySpark takes input that breaks off, as when an executor is lost, for input that has ended.

    The task would then write a part of its result, perhaps over the whole one of its retry.
    """
    sent = sorted((row for _, row in rows), key=lambda row: row[:2])
    counts = [turn for _, turn, block in sent if block is None]
    blocks = [block for _, _, block in sent if block is not None]
    if len(counts) != senders or sum(counts) != len(blocks):
        raise RuntimeError(as_text(TransientError("A task's share of a shuffle broke off.")))
    return blocks


def call_together(function: Callable[[Any], Any], _: Iterable[Any]) -> list[Any]:
    from pyspark import BarrierTaskContext

    return [call(function, BarrierTaskContext.get())]

"""What runs around each Spark task, on the executor."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from jobs.failures import as_text
from nnlm.errors import NnlmError
from nnlm.process.garbage import freeze_new_modules

Blocks = Iterable[tuple[int, bytes]]
"""Each block with its destination."""
Rows = Iterable[tuple[int, tuple[int, int, bytes]]]
"""The same, with the number of the sender and the block's turn there."""


@contextmanager
def as_task() -> Iterator[None]:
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


def scatter_blocks(scatter: Callable[[Any], Blocks], numbered_item: tuple[int, Any]) -> Rows:
    number, item = numbered_item
    with as_task():
        for turn, (destination, block) in enumerate(scatter(item)):
            yield int(destination), (number, turn, block)


def gather_blocks(
    gather: Callable[[int, list[bytes]], Any], destination: int, rows: Rows
) -> list[Any]:
    return [call(partial(gather, destination), _in_order(rows))]


def relay_blocks(relay: Callable[[int, list[bytes]], Blocks], destination: int, rows: Rows) -> Rows:
    return scatter_blocks(partial(relay, destination), (destination, _in_order(rows)))


def _in_order(rows: Rows) -> list[bytes]:
    return [block for _, (_, _, block) in sorted(rows, key=lambda row: row[1][:2])]


def call_together(function: Callable[[Any], Any], _: Iterable[Any]) -> list[Any]:
    from pyspark import BarrierTaskContext

    return [call(function, BarrierTaskContext.get())]

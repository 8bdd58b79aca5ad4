"""What runs around each Spark task, and how a task's failure comes back as one message."""

import gc
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from nnlm.errors import NnlmError, TransientError

Blocks = Iterable[tuple[int, bytes]]
"""Each block with its destination."""
Rows = Iterable[tuple[int, tuple[int, int, bytes]]]
"""The same, with the number of the sender and the block's turn there."""

# Spark hands the driver nothing of a Python error but its traceback, as text.
_MESSAGE = re.compile(r"nnlm-message:(\".*\")")
_PYTHON_ERROR = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_frozen_modules = 0


@contextmanager
def _task() -> Iterator[None]:
    global _frozen_modules
    try:
        yield
    except NnlmError as error:
        raise RuntimeError(f"nnlm-message:{json.dumps(str(error))}") from None
    # Spark collects garbage after each task, and numba's objects alone would take 50 ms to visit.
    if len(sys.modules) != _frozen_modules:
        _frozen_modules = len(sys.modules)
        gc.collect()
        gc.freeze()


def call(function: Callable[[Any], Any], item: Any) -> Any:
    with _task():
        return function(item)


def scatter_blocks(scatter: Callable[[Any], Blocks], numbered_item: tuple[int, Any]) -> Rows:
    number, item = numbered_item
    with _task():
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


def explain_failure(report: str, step: str) -> NnlmError:
    if message := _MESSAGE.search(report):
        return NnlmError(json.loads(message[1]))
    if "No space left on device" in report or "Disk quota exceeded" in report:
        return NnlmError(
            f"The disk is full ({step}). Free space in the output and in spark.local.dir, then "
            "run again: finished stages are kept."
        )
    if "Traceback (most recent call last)" in report and (errors := _PYTHON_ERROR.findall(report)):
        kind = TransientError if errors[-1].startswith("OSError") else NnlmError
        return kind(f"A Spark task failed ({step}): {errors[-1]}")
    cause = next((line for line in report.splitlines() if "Exception" in line), report)
    return TransientError(f"Spark failed ({step}){cause[:400]}")

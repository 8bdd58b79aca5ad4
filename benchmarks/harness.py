"""Timing whole commands, with every process that they start."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

NNLM = str(Path(sys.executable).with_name("nnlm"))
SAMPLE_SECONDS = 0.25


class Measurement(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float
    """The most resident memory of all processes together."""
    largest_mb: float
    """The most of any one process."""


def measure(command: Sequence[object] | str, stdin: Path = Path(os.devnull)) -> Measurement:
    """A string is run by the shell. CPU time is the whole machine's, so run nothing beside it."""
    words = ["bash", "-ec", command] if isinstance(command, str) else list(map(str, command))
    with tempfile.TemporaryFile() as output, stdin.open("rb") as source:
        start, cpu_start = time.perf_counter(), _busy_seconds()
        process = psutil.Popen(words, stdin=source, stdout=output, stderr=output)
        peak = largest = 0
        while process.poll() is None:
            sizes = _resident_sizes(process)
            peak, largest = max(peak, sum(sizes)), max([largest, *sizes])
            with suppress(psutil.TimeoutExpired):
                process.wait(SAMPLE_SECONDS)
        wall, cpu = time.perf_counter() - start, _busy_seconds() - cpu_start
        if process.returncode:
            output.seek(0)
            sys.exit(
                f"{shlex.join(words)} failed:\n{output.read()[-3000:].decode(errors='replace')}"
            )
    return Measurement(wall, cpu, peak / 1e6, largest / 1e6)


def nnlm_job(corpus: object, output: object, only: str, *settings: str) -> list[object]:
    return [NNLM, "job", corpus, "-o", output, "--only", only, *(f"--set={s}" for s in settings)]


def _busy_seconds() -> float:
    # Spark's Python workers are never waited for, so no parent is charged with their time.
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def _resident_sizes(root: psutil.Process) -> list[int]:
    sizes = []
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_info().rss)
    return sizes

"""Starts the training processes on this machine and watches them until all have ended."""

import ctypes
import json
import logging
import os
import queue
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from jobs.failures import describe_end
from nnlm.errors import NnlmError, TransientError
from nnlm.neural.job import RENDEZVOUS_VARIABLE, Job
from nnlm.process.cores import usable_cores
from nnlm.process.progress import Progress
from nnlm.store.location import Location
from nnlm.store.record import Facts

log = logging.getLogger(__name__)

RANK_MODULE = "nnlm.neural.rank"
# The first machine joins only at this stage, and torchrun would wait for it 15 minutes.
PATIENT_NODE = "--rdzv-conf=timeout=604800"
# -P keeps the working folder off the module path, where a user's package could shadow ours.
PYTHON = (sys.executable, "-P")
# A small corpus has small batches, which leave one more process or thread too little to do.
TOKENS_PER_CPU_RANK = 4_000_000
TOKENS_PER_THREAD = 100_000
MOST_CPU_RANKS = 4
MOST_THREADS = 16
_RESUMES = "The next run resumes from the last checkpoint."

Events = queue.SimpleQueue[dict[str, Any]]
Launch = tuple[list[str], dict[str, str]]


def run_ranks(job: Job, job_file: Location, progress: Progress) -> Facts:
    """Train, and return the outcome. The first rank to fail ends all, and its error is raised."""
    job.post(job_file)
    events: Events = queue.SimpleQueue()
    with ExitStack() as stack:
        if job.train.torchrun:
            launches = {"torchrun": _torchrun_launch(job, job_file)}
        else:
            meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rendezvous")
            launches = _local_launches(job, job_file, meeting)
        for name, launch in launches.items():
            stack.enter_context(supervised(name, launch, events))
        follow(events, len(launches), progress, job.train.stall_minutes)
    return job.outcome.read_json()


def rank_command(job_file: Location) -> list[str]:
    return [*PYTHON, "-m", RANK_MODULE, str(job_file), "--supervised"]


def _torchrun_launch(job: Job, job_file: Location) -> Launch:
    entry = ["-m", RANK_MODULE, str(job_file)]
    others = shlex.join([PATIENT_NODE, *entry])
    log.info("On each other machine, run: torchrun [its arguments] %s", others)
    command = [*PYTHON, "-m", "torch.distributed.run", *job.train.torchrun, *entry, "--supervised"]
    return command, {"PYTHONSAFEPATH": "1"}


def _local_launches(job: Job, job_file: Location, meeting: Path) -> dict[str, Launch]:
    command = rank_command(job_file)
    size = job.train.processes or _default_processes(job)
    threads = min(usable_cores() // size, MOST_THREADS, job.tokens // TOKENS_PER_THREAD)
    # On a busy machine, threads that spin for long keep the one they wait for off its core.
    shared = {"OMP_NUM_THREADS": str(max(1, threads)), "GOMP_SPINCOUNT": "3000"}
    if size == 1:
        return {"Training rank 0": (command, shared)}
    shared |= loopback_meeting(meeting) | {"WORLD_SIZE": str(size)}
    return {
        f"Training rank {rank}": (command, shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)})
        for rank in range(size)
    }


def loopback_meeting(file: Path) -> dict[str, str]:
    # Ranks meet in a file, since torch's TCP store listens on every interface.
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return {
        RENDEZVOUS_VARIABLE: f"file://{file}",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


def _default_processes(job: Job) -> int:
    if job.train.device != "cpu" and (gpus := _gpu_count()):
        return gpus
    return max(1, min(usable_cores(), MOST_CPU_RANKS, job.tokens // TOKENS_PER_CPU_RANK))


def _gpu_count() -> int:
    """Loads torch only where there is a driver to ask."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


@contextmanager
def supervised(name: str, launch: Launch, events: Events) -> Iterator[None]:
    """A rank holds the far end of a pipe and exits when it closes, so none outlives us."""
    command, variables = launch
    inherited = {key: value for key, value in os.environ.items() if key != "WORLD_SIZE"}
    with subprocess.Popen(
        command,
        env=inherited | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        listener = threading.Thread(target=_listen, args=(name, process, events), daemon=True)
        listener.start()
        try:
            yield
        finally:
            process.terminate()
            listener.join(timeout=5)
            process.kill()


def _listen(name: str, process: subprocess.Popen[bytes], events: Events) -> None:
    last_words = ""
    for line in process.stdout or ():
        try:
            events.put(dict(json.loads(line)))
        except (ValueError, TypeError):
            last_words = line.decode(errors="replace").strip() or last_words
            events.put({"log": f"{name}: {last_words}"})
    code = process.wait()
    if code < 0:
        events.put({"failure": f"{name} {describe_end(code)}", "killed": True})
    elif code:
        events.put({"failure": f"{name} ended with status {code}: {last_words}"})
    else:
        events.put({"ended": name})


def follow(events: Events, running: int, progress: Progress, stall_minutes: float) -> None:
    while running:
        try:
            event = events.get(timeout=stall_minutes * 60)
        except queue.Empty:
            raise TransientError(
                f"Training made no progress for {stall_minutes:g} minutes. {_RESUMES} If the "
                "machine or the store is only slow, raise train.stall_minutes."
            ) from None
        match event:
            case {"progress": figures}:
                progress(*figures)
            case {"log": message}:
                log.info("%s", message)
            case {"ended": _}:
                running -= 1
            case {"refusal": message}:
                raise NnlmError(message)
            case {"failure": message, **rest}:
                log.error("%s\n%s", message, rest.get("trace", ""))
                cause = message if rest.get("killed") else _kill_behind(events) or message
                raise TransientError(f"{cause} {_RESUMES}")


def _kill_behind(events: Events) -> str | None:
    """A killed rank cannot speak, so its peers' lost connections may be reported before it."""
    with suppress(queue.Empty):
        while not (event := events.get(timeout=0.3)).get("killed"):
            pass
        return event["failure"]
    return None

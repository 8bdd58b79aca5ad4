"""Training on the executors: a barrier task for each rank, so that all start and fail together.

Spark's own TorchDistributor reports success when a rank's module fails.
"""

import json
import logging
import queue
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.spark.cluster import Cluster
from jobs.training.ranks import Events, follow, loopback_meeting, rank_command, supervised
from nnlm.neural.job import Job
from nnlm.process.progress import Progress, unwatched
from nnlm.store.location import Location
from nnlm.store.record import Facts

if TYPE_CHECKING:
    from pyspark import BarrierTaskContext

NEWS_SECONDS = 2.0

logger = logging.getLogger(__name__)


def run_on_executors(job: Job, job_file: Location, cluster: Cluster) -> Facts:
    """As `jobs.training.ranks.run_ranks` does on this machine."""
    news = _News(job.scratch / f"news-{job.folder.name}.json")
    job.post(job_file)
    cluster.together(
        partial(_run_rank, job_file, news.file, job.train.stall_minutes),
        cluster.settings.training_ranks,
        step="training",
        watch=partial(news.read, cluster.progress),
    )
    return job.outcome.read_json()


class _News(logging.Handler):
    """The first rank's log and progress. A running task can reach the driver only by a file."""

    def __init__(self, file: Location) -> None:
        super().__init__()
        self.file = file
        self._lines: list[str] = []
        self._figures: list[Any] = []
        self._last = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(record.getMessage())
        self._write()

    def progress(self, step: str, done: float, total: float, unit: str) -> None:
        self._figures = [step, done, total, unit]
        if time.monotonic() - self._last >= NEWS_SECONDS:
            self._write()

    def _write(self) -> None:
        self._last = time.monotonic()
        with suppress(OSError):
            self.file.write_json([self._lines, self._figures])

    def read(self, progress: Progress, is_last: bool) -> None:
        if not is_last and time.monotonic() - self._last < NEWS_SECONDS:
            return
        self._last = time.monotonic()
        with suppress(OSError, ValueError):
            lines, figures = self.file.read_json()
            for line in lines[len(self._lines) :]:
                logger.info("%s", line)
            self._lines = lines
            if figures:
                progress(*figures)


def _run_rank(
    job_file: Location, news_file: Location, stall_minutes: float, task: "BarrierTaskContext"
) -> None:
    rank, news = task.partitionId(), _News(news_file)
    rank_log = logging.getLogger(follow.__module__)
    events: Events = queue.SimpleQueue()
    if rank == 0:
        rank_log.setLevel(logging.INFO)
        rank_log.addHandler(news)
    try:
        # The rank ends with this task, which Spark kills when any other rank fails.
        with (
            rank_variables(task) as variables,
            supervised(f"Training rank {rank}", (rank_command(job_file), variables), events),
        ):
            follow(events, 1, news.progress if rank == 0 else unwatched, stall_minutes)
    finally:
        rank_log.removeHandler(news)


@contextmanager
def rank_variables(task: "BarrierTaskContext") -> Iterator[dict[str, str]]:
    """The environment with which this task's rank joins the others. All leave together."""
    with tempfile.TemporaryDirectory() as folder:
        yield _place(task) | _meeting(task, Path(folder, "rendezvous"))
        task.barrier()


def _hosts(task: "BarrierTaskContext") -> list[str]:
    return [info.address.rpartition(":")[0] for info in task.getTaskInfos()]


def _place(task: "BarrierTaskContext") -> dict[str, str]:
    """This rank's place among the others, in torchrun's variables."""
    rank, hosts = task.partitionId(), _hosts(task)
    variables = {"RANK": str(rank), "WORLD_SIZE": str(len(hosts))}
    if gpus := task.resources().get("gpu"):  # Spark has dealt the cards out.
        return variables | {"CUDA_VISIBLE_DEVICES": gpus.addresses[0], "LOCAL_RANK": "0"}
    return variables | {"LOCAL_RANK": str(hosts[:rank].count(hosts[rank]))}


def _meeting(task: "BarrierTaskContext", file: Path) -> dict[str, str]:
    """Where the ranks find each other. The first one's proposal counts."""
    hosts = _hosts(task)
    if len(set(hosts)) == 1:
        proposal = loopback_meeting(file)
    else:
        with socket.create_server((hosts[task.partitionId()], 0)) as free:
            proposal = {"MASTER_ADDR": hosts[0], "MASTER_PORT": str(free.getsockname()[1])}
    return json.loads(task.allGather(json.dumps(proposal))[0])

"""The two things that stages ask of Spark: run tasks, and exchange blocks of bytes between them.

Both use RDDs, which start sooner and move large blocks faster than data frames with Arrow do.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from jobs import tasks
from jobs.spark import check_java, is_submitted, start_spark
from jobs.tasks import Blocks
from nnlm.errors import NnlmError, TransientError
from nnlm.progress import Progress, unwatched
from nnlm.settings import SparkSettings

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast, SparkContext

Item = TypeVar("Item")
Result = TypeVar("Result")
POLL_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Cluster:
    """One Spark application, started when it is first wanted."""

    def __init__(self, settings: SparkSettings, log: Path) -> None:
        self.settings = settings
        self.progress: Progress = unwatched
        self._log = log
        self._threads = ThreadPoolExecutor(2, "spark")
        self._starting: Future[SparkContext] | None = None

    def start(self) -> "Future[SparkContext]":
        """Start in the background, so that the JVM comes up beside other work."""
        if self._starting is None:
            if not is_submitted():
                check_java()
            self._starting = self._threads.submit(start_spark, self.settings, self._log)
        return self._starting

    def stop(self) -> None:
        if self._starting and not self._starting.exception():
            self._starting.result().stop()
        self._starting = None

    @property
    def context(self) -> "SparkContext":
        try:
            return self.start().result()
        except NnlmError:
            raise
        except Exception as error:
            logger.exception("Spark did not start")
            cause = next((line for line in str(error).splitlines() if "Exception" in line), error)
            raise TransientError(f"Spark did not start: {str(cause).strip(': ')}") from None

    @property
    def slots(self) -> int:
        """How many tasks run at once."""
        return self.context.defaultParallelism

    @property
    def task_bytes(self) -> int:
        return self.settings.task_memory_mb << 20

    def partitions(self, total_bytes: float) -> int:
        """How many tasks work of this much memory needs, to fit and to keep the slots busy."""
        to_fit = -(-int(total_bytes) // self.task_bytes)
        # A task costs some 20 ms whatever it does, so small work is not spread.
        to_share = min(self.slots, int(total_bytes) >> 25)
        waves = -(-to_fit // self.slots) * self.slots if to_fit > 1 else 1
        return max(min(waves, 2 * to_fit), to_share, self.settings.partitions)

    def share(self, value: Item) -> "Broadcast[Item]":
        """Send a large value to each executor once. Tasks read its `value`."""
        return self.context.broadcast(value)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], *, step: str
    ) -> list[Result]:
        """`function` of each item, as a task each, in order. A task may run more than once."""
        if not items:
            return []
        results = self.context.parallelize(items, len(items)).map(partial(tasks.call, function))
        return self._collect(results, step, len(items))

    def exchange(
        self,
        scatter: Callable[[Item], Blocks],
        items: Sequence[Item],
        gather: Callable[[int, list[bytes]], Any],
        partitions: int,
        *,
        step: str,
        then: tuple[int, Callable[[int, list[bytes]], Any]] | None = None,
    ) -> list[Any]:
        """Shuffle. Each destination gathers its blocks in the order of the items that sent them.

        With `then`, a number of partitions and their `gather`, the first `gather` scatters anew.
        """
        senders = self.context.parallelize(list(enumerate(items)), max(len(items), 1))
        blocks = senders.flatMap(partial(tasks.scatter_blocks, scatter)).partitionBy(
            partitions, int
        )
        total = len(items) + partitions
        if then:
            blocks = blocks.mapPartitionsWithIndex(partial(tasks.relay_blocks, gather))
            partitions, gather = then
            blocks, total = blocks.partitionBy(partitions, int), total + partitions
        results = blocks.mapPartitionsWithIndex(partial(tasks.gather_blocks, gather))
        return self._collect(results, step, total)

    def _collect(self, results: "RDD[Any]", step: str, total: int) -> list[Any]:
        context, group = self.context, uuid.uuid4().hex

        def collect() -> list[Any]:
            context.setJobGroup(group, step, interruptOnCancel=True)
            return results.collect()

        job = self._threads.submit(collect)
        self.progress(step, 0, total, "tasks")
        try:
            while not wait([job], POLL_SECONDS).done:
                self.progress(step, min(self._finished_tasks(group), total - 1), total, "tasks")
        finally:
            if not job.done():
                context.cancelJobGroup(group)
        if error := job.exception():
            logger.error("%s failed: %s", step, error)
            raise tasks.explain_failure(str(error), step)
        self.progress(step, total, total, "tasks")
        return job.result()

    def _finished_tasks(self, group: str) -> int:
        tracker = self.context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
        stages = filter(None, (tracker.getStageInfo(i) for job in jobs for i in job.stageIds))
        return sum(stage.numCompletedTasks for stage in stages)

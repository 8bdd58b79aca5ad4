"""What stages ask of Spark: to run tasks, and to exchange blocks of bytes between them.

All use RDDs, which start sooner and move large blocks faster than data frames with Arrow do.
"""

import logging
import math
import os
import subprocess
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jobs.failures import describe_end, explain_failure
from jobs.spark import tasks
from jobs.spark.home import use_its_python_library
from jobs.spark.java import check_java
from jobs.spark.session import (
    is_dynamic,
    is_local,
    is_submitted,
    slots_per_executor,
    spark_application,
)
from jobs.spark.tasks import Blocks
from nnlm.errors import NnlmError, TransientError
from nnlm.process.progress import Progress, unwatched
from nnlm.settings.spark import SparkSettings
from nnlm.store.location import WRITTEN

if TYPE_CHECKING:
    from pyspark import RDD, BarrierTaskContext, Broadcast, SparkContext

POLL_SECONDS = 0.25
# One worker gets through this much before a second has imported its libraries.
LITTLE_BYTES = 16 << 20
# Platforms that mean no limit on executors give a huge one.
MOST_PROMISED_SLOTS = 1024

logger = logging.getLogger(__name__)


class Cluster:
    """One Spark application, started when it is first wanted, and anew if it has died."""

    def __init__(self, settings: SparkSettings, log: Path) -> None:
        self.settings = settings
        self.progress: Progress = unwatched
        self.check: Callable[[], None] | None = None
        """What an executor on another machine runs before each task."""
        self._log = log
        self._threads = ThreadPoolExecutor(2, "spark")
        self._starting: Future[SparkContext] | None = None
        self._application = ExitStack()
        self._has_answered: SparkContext | None = None

    def start(self) -> "Future[SparkContext]":
        """Start in the background, so that the JVM comes up beside other work."""
        if self._starting is None:
            if not is_submitted():
                check_java()
                use_its_python_library()
            self._starting, self._application = Future(), ExitStack()
            launch = partial(self._launch, self._starting, self._application)
            # Not in the pool, for whose threads Python would wait after Ctrl-C.
            threading.Thread(target=launch, daemon=True).start()
        return self._starting

    def _launch(self, starting: "Future[SparkContext]", stack: ExitStack) -> None:
        try:
            starting.set_result(stack.enter_context(spark_application(self.settings, self._log)))
        except Exception as error:
            starting.set_exception(error)

    def stop(self) -> None:
        starting, application, self._starting = self._starting, self._application, None
        if starting:
            starting.add_done_callback(lambda _: application.close())

    @property
    def context(self) -> "SparkContext":
        try:
            return self.start().result()
        except NnlmError:
            self.stop()
            raise
        except Exception as error:
            self.stop()
            logger.error("Spark did not start: %s", error)
            raise explain_failure(str(error), "starting") from None

    @contextmanager
    def _calling_spark(self, step: str) -> Iterator["SparkContext"]:
        context = self.context
        from py4j.protocol import Py4JError

        from jobs.spark.internals import is_alive, own_jvm

        try:
            yield context
        except (Py4JError, ConnectionError, _JobError) as error:
            report = _report(error)
            logger.error("%s failed: %s", step, report)
            if is_alive(context):
                raise explain_failure(report, step) from None
            jvm = own_jvm()
            self.stop()
            raise _explain_death(jvm, step) or explain_failure(report, step) from None

    @property
    def slots(self) -> int:
        """How many tasks run at once, or will when the cluster has grown as far as it may."""
        with self._calling_spark("counting task slots") as context:
            from jobs.spark.internals import registered_slots

            if is_local(str(context.master)):
                return max(1, registered_slots(context))
            if self._has_answered is not context:
                # Executors that start together have registered by the time that one has answered.
                self.map(int, [0], step="waiting for executors")
                self._has_answered = context
            conf = dict(context.getConf().getAll())
            most = int(conf.get("spark.dynamicAllocation.maxExecutors", 0)) * is_dynamic(conf)
            promised = min(most * slots_per_executor(conf), MOST_PROMISED_SLOTS)
            return max(1, registered_slots(context), promised)

    @property
    def task_bytes(self) -> int:
        return self.settings.task_memory_mb << 20

    def partitions(self, total_bytes: float) -> int:
        """How many tasks work of this much memory needs, to fit and to keep the slots busy."""
        to_fit, slots = -(-int(total_bytes) // self.task_bytes), self.slots
        # A task costs some 20 ms whatever it does, so small work is not spread.
        to_share = min(slots, int(total_bytes) >> 25)
        waves = -(-to_fit // slots) * slots if to_fit > 1 else 1
        return max(min(waves, 2 * to_fit), to_share, self.settings.partitions)

    def share[Item](self, value: Item) -> "Broadcast[Item]":
        """Send a large value to each executor once. Tasks read its `value`."""
        with self._calling_spark("sending to the executors") as context:
            return context.broadcast(value)

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        step: str,
        total_bytes: float = math.inf,
    ) -> list[Result]:
        """`function` of each item, in order. It may be called more than once for an item.

        Each item is a task, unless their `total_bytes` are too few to be worth spreading.
        """
        if not items:
            return []
        count = 1 if total_bytes < LITTLE_BYTES else len(items)
        with self._calling_spark(step) as context:
            tasked = self._checked(context.parallelize(items, count))
            return self._collect_counting(tasked.map(partial(tasks.call, function)), step, count)

    def exchange[Item](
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
        with self._calling_spark(step) as context:
            senders = self._checked(context.parallelize(list(enumerate(items)), max(len(items), 1)))
            sent = senders.flatMap(partial(tasks.scatter_blocks, scatter, partitions))
            blocks = self._checked(sent.partitionBy(partitions, int))
            sources, total = len(items), len(items) + partitions
            if then:
                relay = partial(tasks.relay_blocks, gather, sources, then[0])
                sent, sources = blocks.mapPartitionsWithIndex(relay), partitions
                partitions, gather = then
                blocks, total = self._checked(sent.partitionBy(partitions, int)), total + partitions
            results = blocks.mapPartitionsWithIndex(partial(tasks.gather_blocks, gather, sources))
            return self._collect_counting(results, step, total)

    def together[Result](
        self,
        function: Callable[["BarrierTaskContext"], Result],
        count: int,
        *,
        step: str,
        watch: Callable[[bool], None],
    ) -> list[Result]:
        """Tasks that run all at once and fail as one. `watch` is told when it is called last."""
        with self._calling_spark(step) as context:
            slots = self._checked(context.parallelize(range(count), count)).barrier()
            results = slots.mapPartitions(partial(tasks.call_together, function))
            try:
                return self._collect(results, step, lambda _: watch(False))
            finally:
                watch(True)

    def _checked[Item](self, rows: "RDD[Item]") -> "RDD[Item]":
        if self.check is None or is_local(str(rows.context.master)):
            return rows
        return rows.mapPartitions(partial(tasks.checked, self.check))

    def _collect_counting(self, results: "RDD[Any]", step: str, total: int) -> list[Any]:
        def count(group: str) -> None:
            self.progress(step, min(self._finished_tasks(group), total - 1), total, "tasks")

        self.progress(step, 0, total, "tasks")
        collected = self._collect(results.map(tasks.with_written), step, count)
        self.progress(step, total, total, "tasks")
        WRITTEN.update(file for _, files in collected for file in files)
        return [result for result, _ in collected]

    def _collect(self, results: "RDD[Any]", step: str, poll: Callable[[str], None]) -> list[Any]:
        context, group = self.context, uuid.uuid4().hex

        def collect() -> list[Any]:
            context.setJobGroup(group, step, interruptOnCancel=True)
            return results.collect()

        job = self._threads.submit(collect)
        try:
            while not wait([job], POLL_SECONDS).done:
                poll(group)
        finally:
            if not job.done():
                with suppress(Exception):  # It must not hide why we are leaving.
                    context.cancelJobGroup(group)
        if error := job.exception():
            raise _JobError(_report(error))
        return job.result()

    def _finished_tasks(self, group: str) -> int:
        tracker = self.context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(group)))
        stages = filter(None, (tracker.getStageInfo(i) for job in jobs for i in job.stageIds))
        return sum(stage.numCompletedTasks for stage in stages)


class _JobError(Exception):
    """Whatever a Spark job failed with."""


def _report(error: BaseException) -> str:
    # A Java exception's text is fetched from the JVM, which may be gone.
    with suppress(Exception):
        return str(error)
    return type(error).__name__


def _explain_death(jvm: "subprocess.Popen[bytes] | None", step: str) -> TransientError | None:
    """One that was alive when its application failed ends with status 0, once it is stopped."""
    with suppress(subprocess.TimeoutExpired):
        if jvm and (status := jvm.wait(1)):
            return TransientError(f"Spark failed ({step}): its JVM {describe_end(status)}")
    return None


@contextmanager
def started_for_yarn(settings: SparkSettings) -> Iterator[Cluster | None]:
    """In cluster mode YARN fails a driver that has not started Spark within 100 s."""
    if not ("CONTAINER_ID" in os.environ and is_submitted()):
        yield None
        return
    cluster = Cluster(settings, Path(os.devnull))
    try:
        cluster.start().result()
        yield cluster
    finally:
        cluster.stop()

"""What a run and a filter share: an output that they hold, a log, Spark, and building a stage."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from jobs.executors import check_executor, code_version
from jobs.logs import run_log
from jobs.reuse import Recipe
from jobs.spark.cluster import Cluster
from jobs.stage import Cached, Stage, Work
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.checksums import Spread
from nnlm.store.location import Location
from nnlm.store.names import unique_name
from nnlm.store.record import Builds, Record
from nnlm.store.store import Store

logger = logging.getLogger(__name__)


class Watcher(Protocol):
    """Whoever shows a run."""

    def reused(self, record: Record) -> None: ...
    def started(self, stage: str, reason: str) -> None: ...
    def progress(self, step: str, done: float, total: float, unit: str) -> None: ...
    def finished(self, record: Record) -> None: ...


def new_run_id() -> str:
    return unique_name(f"{datetime.now(UTC):%Y%m%d-%H%M%S}")


class Job[Published](ABC):
    """Making one checks all that can be checked before any work."""

    def __init__(
        self, settings: Settings, watcher: Watcher, stages: list[Stage], root: Location
    ) -> None:
        self.settings, self.watcher, self.stages = settings, watcher, stages
        self.store = Store(root)
        self.id = new_run_id()
        self.log = root / layout.LOGS / f"{self.id}.log"
        self.records = Builds()
        self.built: list[str] = []
        self.has_work = True
        """False once it is open, if the output holds this very result already."""
        self.changes: dict[str, tuple[str, str]] = {}
        """Once it is open, the settings that differ from the previous run's."""

    @contextmanager
    def open(self, cluster: Cluster | None = None) -> Iterator[None]:
        """Hold the output and, if there is work for it, Spark. A given cluster is left running."""
        with ExitStack() as stack:
            stack.enter_context(self.store.writing())
            self.log_file = stack.enter_context(run_log(self.log))
            self.cluster = cluster or Cluster(self.settings.spark, self.log_file)
            self.cluster.settings, self.cluster.progress = self.settings.spark, self._progress
            self.cluster.check = partial(check_executor, code_version(), self.store.root)
            if cluster is None:
                stack.callback(self.cluster.stop)
            self._look_ahead()
            yield

    def run(self, cluster: Cluster | None = None) -> Published:
        with self.open(cluster):
            return self.finish()

    def finish(self) -> Published:
        """All that is left to do once it is open."""
        for stage in self.stages:
            self.ensure(stage)
        return self.publish()

    @abstractmethod
    def _look_ahead(self) -> None:
        """Find what can be reused, and start Spark if that is not all."""

    @abstractmethod
    def ensure(self, stage: Stage) -> Record:
        """The stage's record, from an earlier build if one still fits. Call in planned order."""

    @abstractmethod
    def publish(self) -> Published:
        """Put what was built where its readers look."""

    def _progress(self, step: str, done: float, total: float, unit: str) -> None:
        self.watcher.progress(step, done, total, unit)  # A flow puts in its own once it runs.

    def _work(self, version: int, folder: Location) -> Work:
        return Work(
            version=version,
            run=self.id,
            settings=self.settings,
            folder=folder,
            scratch=self.store.scratch(folder),
            other_scratch=self.store.other_scratch(folder),
            cache=folder.parent / layout.CACHE,
            cluster=self.cluster,
            progress=self._progress,
        )

    def _take(self, record: Record) -> Record:
        logger.info("Reusing %s from %s", record.stage, record.folder)
        self.watcher.reused(record)
        self.records[record.stage] = record
        return record

    def _build(
        self, stage: Stage, recipe: Recipe, reason: str, sources: Any, spread: Spread
    ) -> Record:
        logger.info("Building %s: %s", stage.name, reason)
        self.watcher.started(stage.name, reason)
        start = time.perf_counter()
        folder = self.store.new_attempt(stage.name, recipe)
        work = self._work(stage.version, folder)
        result = stage.build(work, stage.inputs_among(self.settings, self.records), sources)
        digest, cached = None if stage.repeatable else folder.name, list[str]()
        if isinstance(result, Cached):
            result, digest, cached = result.result, result.digest, result.folders
        record = self.store.commit(
            folder,
            recipe,
            vars(result) if result else {},
            digest=digest,
            cache_folders=cached,
            started=start,
            spread=spread,
        )
        logger.info("Built %s in %.1f s", stage.name, record.seconds)
        self.watcher.finished(record)
        self.built.append(stage.name)
        self.records[stage.name] = record
        return record

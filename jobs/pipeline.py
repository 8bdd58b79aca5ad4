"""One run: each planned stage is reused or built, and then the result is published."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from jobs.executors import check_executor, code_version
from jobs.graph import STAGES, plan
from jobs.logs import run_log
from jobs.publishing import publish_run
from jobs.reuse import Recipe, Reuse
from jobs.shrinkage import find_shrinkage
from jobs.sources import Missing
from jobs.spark.cluster import Cluster
from jobs.stage import Cached, Stage, Work, spread
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.location import Location
from nnlm.store.names import unique_name
from nnlm.store.record import Builds, Record
from nnlm.store.runs import (
    PublishedRun,
    mark_damaged,
    newest_good_run,
)
from nnlm.store.store import Store

logger = logging.getLogger(__name__)


class Watcher(Protocol):
    """Whoever shows a run."""

    def reused(self, record: Record) -> None: ...
    def started(self, stage: str, reason: str) -> None: ...
    def progress(self, step: str, done: float, total: float, unit: str) -> None: ...
    def finished(self, record: Record) -> None: ...


@dataclass(frozen=True)
class Outcome:
    run: PublishedRun
    built: list[str]
    """The stages that this run had to build."""
    left_out: dict[str, str]
    """Why a stage that the user may expect is not in the run."""
    log: Location
    is_latest: bool
    """False if this very result was rolled back."""


class Pipeline:
    def __init__(self, settings: Settings, watcher: Watcher) -> None:
        """Checks all that can be checked before any work."""
        self.settings, self.watcher = settings, watcher
        self.stages = plan(settings)
        self.store = Store(settings.output_location())
        self.id = unique_name(f"{datetime.now(UTC):%Y%m%d-%H%M%S}")
        self.log = self.store.root / layout.LOGS / f"{self.id}.log"
        self.records = Builds()
        self.built: list[str] = []
        self._look_at_sources()

    def _progress(self, step: str, done: float, total: float, unit: str) -> None:
        self.watcher.progress(step, done, total, unit)  # A flow puts in its own once it runs.

    def _look_at_sources(self) -> None:
        self._sources: dict[str, Any] = {}
        for name, stage in STAGES.items():
            try:
                self._sources[name] = stage.sources and stage.sources(self.settings)
            except NnlmError:
                if stage in self.stages:
                    raise
                self._sources[name] = Missing()

    @contextmanager
    def open(self, cluster: Cluster | None = None) -> Iterator[None]:
        """Hold the output and, if there is work for it, Spark. A given cluster is left running."""
        with ExitStack() as stack:
            stack.enter_context(self.store.writing())
            folders = tuple(f"{path}/" for path in self.settings.input.paths)
            if str(self.store.root).startswith(folders):
                # Only now is the output sure to be marked, and so skipped, in the corpus folder.
                self._look_at_sources()
            self.log_file = stack.enter_context(run_log(self.log))
            self._reuse = Reuse(self.store, self.settings, self.stages, self._sources)
            self._previous = self._reuse.previous
            self.cluster = cluster or Cluster(self.settings.spark, self.log_file)
            self.cluster.settings, self.cluster.progress = self.settings.spark, self._progress
            self.cluster.check = partial(check_executor, code_version(), self.store.root)
            if cluster is None:
                stack.callback(self.cluster.stop)
            reusable = self._reuse.foresee()
            if any(stage.uses_spark and stage.name not in reusable for stage in self.stages):
                self.cluster.start()
                self._reuse.spread = partial(spread, self.cluster)
            yield

    def run(self, cluster: Cluster | None = None) -> Outcome:
        with self.open(cluster):
            for stage in self.stages:
                self.ensure(stage)
            return self.publish()

    def ensure(self, stage: Stage) -> Record:
        """The stage's record, from an earlier build if one still fits. Call in planned order."""
        self._reuse.carry_over(self.records, before=stage)
        if record := self._reuse.find(stage, self.records):
            logger.info("Reusing %s from %s", stage.name, record.folder)
            self.watcher.reused(record)
        else:
            record = self._build(stage, self._reuse.recipe(stage, self.records))
            logger.info("Built %s in %.1f s", stage.name, record.seconds)
            self.watcher.finished(record)
        self.records[stage.name] = record
        return record

    def publish(self) -> Outcome:
        self._reuse.carry_over(self.records)
        for stage in plan(self.settings, holding=self.records):  # What was carried may need more.
            if stage.name not in self.records:
                self.ensure(stage)
        records = {name: self.records[name] for name in STAGES if name in self.records}
        folder = self.store.root / layout.RUNS / self.id
        faults = partial(self._faults, folder)
        try:
            run, is_latest = publish_run(folder, self.settings, records, self._previous, faults)
        finally:  # A run that the gate refuses takes as much space.
            self._clean_after(folder)
        return Outcome(run, self.built, self._left_out(), self.log, is_latest)

    def _clean_after(self, run_folder: Location) -> None:
        if self.settings.keep_runs and (run_folder / layout.RUN_NAME).exists():
            from jobs.operations.cleaning import clean_as_writer

            for run in clean_as_writer(self.store, self.settings.keep_runs).runs:
                logger.info("Removed run %s, as keep_runs asks", run)

    def _faults(self, folder: Location) -> list[str]:
        faults = find_shrinkage(self.settings, self.records, self._previous)
        if faults or not self.settings.gate.is_on:
            return faults
        from jobs.gate import find_faults

        work, previous = self._work(0, folder), self._previous
        try:
            return find_faults(work, self.records, previous)
        except NnlmError:  # A damaged run must not keep out the one that replaces it.
            if not (previous and (damaged := previous.damaged_files())):
                raise
            logger.warning("The gate passes over run %s: %s is damaged", previous.id, damaged[0])
            mark_damaged(previous.folder, damaged)
            return find_faults(work, self.records, newest_good_run(self.store.root))

    def _work(self, version: int, folder: Location) -> Work:
        return Work(
            version=version,
            settings=self.settings,
            folder=folder,
            scratch=self.store.scratch(folder),
            other_scratch=self.store.other_scratch(folder),
            cache=folder.parent / layout.CACHE,
            cluster=self.cluster,
            progress=self._progress,
        )

    def _build(self, stage: Stage, recipe: Recipe) -> Record:
        reason = self._reuse.why_not(stage, recipe)
        logger.info("Building %s: %s", stage.name, reason)
        self.watcher.started(stage.name, reason)
        start = time.perf_counter()
        folder = self.store.new_attempt(stage.name, recipe)
        work = self._work(stage.version, folder)
        result = stage.build(
            work, stage.inputs_among(self.settings, self.records), self._sources.get(stage.name)
        )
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
            spread=self._reuse.spread,
        )
        self.built.append(stage.name)
        return record

    def _left_out(self) -> dict[str, str]:
        reasons = {}
        for name, stage in STAGES.items():
            refusal = stage.refusal(self.settings)
            if name in self.records or not stage.public_name:
                continue
            if refusal and not self.settings.outputs:
                reasons[name] = refusal
            elif self._previous and name in self._previous.stages:
                place = self._previous.folder
                is_kept = (place / layout.RUN_NAME).exists()
                reasons[name] = "it no longer matches" + f", and stays in {place}" * is_kept
        return reasons

"""One run: each planned stage is reused or built, and then the result is published."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from jobs.executors import check_executor, code_version
from jobs.graph import STAGES, plan
from jobs.logs import run_log
from jobs.publishing import publish_run
from jobs.recipes import Recipe, recipe_of, why_rebuild
from jobs.spark.cluster import Cluster
from jobs.spark.session import is_submitted
from jobs.stage import Cached, Stage, Work
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.location import Location
from nnlm.store.names import unique_name
from nnlm.store.record import RECORD_NAME, Builds, Record
from nnlm.store.runs import PublishedRun, latest_run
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
        self._previous: PublishedRun | None = None
        self._look_at_sources()

    def _progress(self, step: str, done: float, total: float, unit: str) -> None:
        self.watcher.progress(step, done, total, unit)  # A flow puts in its own once it runs.

    def _look_at_sources(self) -> None:
        self._sources = {
            name: stage.sources(self.settings) for name, stage in STAGES.items() if stage.sources
        }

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
            self._previous = latest_run(self.store.root)
            self.cluster = cluster or Cluster(self.settings.spark, self.log_file)
            self.cluster.settings, self.cluster.progress = self.settings.spark, self._progress
            self.cluster.check = partial(check_executor, code_version(), self.store.root)
            if cluster is None:
                stack.callback(self.cluster.stop)
            reusable = self.reusable_builds()
            if any(stage.uses_spark and stage.name not in reusable for stage in self.stages):
                self.cluster.start()
            if "CONTAINER_ID" in os.environ and is_submitted():
                # YARN counts a driver that never started Spark as failed.
                self.cluster.start().result()
            yield

    def run(self, cluster: Cluster | None = None) -> Outcome:
        with self.open(cluster):
            for stage in self.stages:
                self.ensure(stage)
            return self.publish()

    def ensure(self, stage: Stage) -> Record:
        """The stage's record, from an earlier build if one still fits. Call in planned order."""
        self._carry_over(self.records, before=stage)
        if record := self._reusable(stage, self.records):
            logger.info("Reusing %s from %s", stage.name, record.folder)
            self.watcher.reused(record)
        else:
            record = self._build(stage, self._recipe(stage, self.records))
            logger.info("Built %s in %.1f s", stage.name, record.seconds)
            self.watcher.finished(record)
        self.records[stage.name] = record
        return record

    def publish(self) -> Outcome:
        self._carry_over(self.records)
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
        if not self.settings.gate.is_on:
            return []
        from jobs.gate import find_faults

        work = self._work(0, folder, folder)
        return find_faults(work, self.records, self._previous)

    def _work(self, version: int, folder: Location, scratch: Location) -> Work:
        cache = folder.parent / layout.SHELF
        return Work(version, self.settings, folder, scratch, cache, self.cluster, self._progress)

    def _build(self, stage: Stage, recipe: Recipe) -> Record:
        reason = why_rebuild(recipe, self._nearest_build(stage, recipe))
        logger.info("Building %s: %s", stage.name, reason)
        self.watcher.started(stage.name, reason)
        start = time.perf_counter()
        folder = self.store.new_attempt(stage.name, recipe)
        work = self._work(stage.version, folder, self.store.scratch(stage.name, recipe))
        result = stage.build(work, self._inputs(stage, self.records), self._sources.get(stage.name))
        digest, cached = None if stage.repeatable else folder.name, {}
        if isinstance(result, Cached):
            result, digest, cached = result.result, result.digest, result.files
        self.built.append(stage.name)
        facts, seconds = vars(result) if result else {}, time.perf_counter() - start
        return self.store.commit(folder, recipe, facts, digest, cached, seconds)

    def _inputs(self, stage: Stage, records: Builds) -> Builds:
        names = stage.inputs(self.settings, list(records))
        return Builds({name: records[name] for name in records if name in names})

    def _recipe(self, stage: Stage, records: Builds) -> Recipe:
        inputs = self._inputs(stage, records)
        return recipe_of(stage, self.settings, inputs, self._sources.get(stage.name))

    def _reusable(self, stage: Stage, records: Builds) -> Record | None:
        builds = self.store.builds(stage.name, self._recipe(stage, records))
        return next((record for record in builds if not record.damaged_files()), None)

    def _nearest_build(self, stage: Stage, recipe: Recipe) -> Record | None:
        """The build that the user would have expected to be reused."""
        if same := self.store.builds(stage.name, recipe):
            return same[0]
        if self._previous and stage.name in self._previous.builds:
            folder = self.store.stage_folder(stage.name) / self._previous.builds[stage.name]
            if (folder / RECORD_NAME).exists():
                return Record.read(folder)
        return next(iter(self.store.builds(stage.name)), None)

    def _carry_over(self, records: Builds, before: Stage | None = None) -> None:
        """Add the previous run's stages that this one was not asked for, if they still fit."""
        for name, stage in STAGES.items():
            if stage is before:
                return
            is_extra = self._previous and name in self._previous.stages and stage not in self.stages
            if (
                is_extra
                and name not in records
                and records.keys() >= {*stage.needed(self.settings)}
            ):
                record = self._reusable(stage, records)
                records |= {name: record} if record else {}

    def reusable_builds(self) -> Builds:
        """The planned stages' builds that are known to fit before anything is built."""
        records = Builds()
        for index, stage in enumerate(self.stages):
            self._carry_over(records, before=stage)
            inputs = stage.inputs(self.settings, [each.name for each in self.stages[:index]])
            if records.keys() >= set(inputs) and (record := self._reusable(stage, records)):
                records[stage.name] = record
        return records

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

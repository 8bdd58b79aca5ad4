"""One run: each planned stage is reused or built, and then the result is published."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from jobs.filter_job import FilterJob, FilterOutcome
from jobs.graph import STAGES
from jobs.job import Job, Watcher
from jobs.planning import plan, unwritten_copies
from jobs.publishing import publish_run
from jobs.reuse import Reuse
from jobs.shrinkage import find_shrinkage
from jobs.sources import Missing
from jobs.stage import Stage, spread
from jobs.verdict import Comparison, Verdict, changed_settings, share_a_model, stored_comparison
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.location import Location
from nnlm.store.record import Record
from nnlm.store.runs import (
    PublishedRun,
    mark_damaged,
    newest_good_run,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    run: PublishedRun
    built: list[str]
    """The stages that this run had to build."""
    left_out: dict[str, str]
    """Why a stage that the user may expect is not in the run."""
    is_new: bool
    """False if an earlier run is made of the same builds, and stands for this one."""
    verdict: Verdict | None
    """Only for a new run that follows another."""
    log: Location
    is_latest: bool
    """False if this very result was rolled back."""
    on_request: list[str]
    """The files that `nnlm export` can write, and the run does not hold."""


def job_for(settings: Settings, watcher: Watcher) -> Job[Outcome | FilterOutcome]:
    return FilterJob(settings, watcher) if settings.filter.run else Pipeline(settings, watcher)


class Pipeline(Job[Outcome]):
    def __init__(self, settings: Settings, watcher: Watcher) -> None:
        super().__init__(settings, watcher, plan(settings), settings.output_location())
        self._comparisons: dict[str, Comparison] = {}
        self._verdict: Verdict | None = None
        self._look_at_sources()

    def _look_at_sources(self) -> None:
        self._sources: dict[str, Any] = {}
        for name, stage in STAGES.items():
            try:
                self._sources[name] = stage.sources and stage.sources(self.settings)
            except NnlmError:
                if stage in self.stages:
                    raise
                self._sources[name] = Missing()

    def _look_ahead(self) -> None:
        if str(self.store.root).startswith(tuple(f"{path}/" for path in self.settings.input.paths)):
            # Only now is the output sure to be marked, and so skipped, in the corpus folder.
            self._look_at_sources()
        self._reuse = Reuse(self.store, self.settings, self.stages, self._sources)
        self._previous = self._reuse.previous
        self.changes = changed_settings(self.settings, self._previous) if self._previous else {}
        reusable = self._reuse.foresee()
        self.has_work = not self._reuse.is_unchanged
        if any(stage.uses_spark and stage.name not in reusable for stage in self.stages):
            self.cluster.start()
            self._reuse.spread = partial(spread, self.cluster)

    def ensure(self, stage: Stage) -> Record:
        self._reuse.carry_over(self.records, before=stage)
        if record := self._reuse.find(stage, self.records):
            return self._take(record)
        recipe, sources = self._reuse.recipe(stage, self.records), self._sources.get(stage.name)
        reason = self._reuse.why_not(stage, recipe)
        return self._build(stage, recipe, reason, sources, self._reuse.spread)

    def publish(self) -> Outcome:
        self._reuse.carry_over(self.records)
        for stage in plan(self.settings, holding=self.records):  # What was carried may need more.
            if stage.name not in self.records:
                self.ensure(stage)
        records = {name: self.records[name] for name in STAGES if name in self.records}
        folder = self.store.root / layout.RUNS / self.id
        faults = partial(self._judge, folder)
        try:
            run, is_latest = publish_run(folder, self.settings, records, self._previous, faults)
        finally:  # A run that the gate refuses takes as much space.
            self._clean_after(folder)
        files = [file for each in unwritten_copies(self.settings, records) for file in each.copies]
        left_out, is_new = self._left_out(), run.id == self.id
        return Outcome(run, self.built, left_out, is_new, self._verdict, self.log, is_latest, files)

    def _clean_after(self, run_folder: Location) -> None:
        if self.settings.keep_runs and (run_folder / layout.RUN_NAME).exists():
            from jobs.operations.cleaning import clean_as_writer

            for run in clean_as_writer(self.store, self.settings.keep_runs).runs:
                logger.info("Removed run %s, as keep_runs asks", run)

    def _judge(self, folder: Location) -> list[str]:
        """What speaks against publishing a new run. One that passes gets its verdict."""
        if not (faults := self._faults(folder)) and (previous := self._previous):
            try:
                models = stored_comparison(self.records, previous, self.settings)
                models = models or self._compare(folder, previous)
            except (NnlmError, OSError) as error:  # Only the gate keeps a run from being published.
                models = Comparison(obstacle=f"The models could not be compared. {error}")
            self._verdict = Verdict(previous, self.changes, models)
        return faults

    def _compare(self, folder: Location, previous: PublishedRun) -> Comparison:
        if not share_a_model(self.records, previous.stages):
            return Comparison()
        from jobs.comparing import compare_models

        if previous.id not in self._comparisons:
            work = self._work(0, folder)
            self._comparisons[previous.id] = compare_models(work, self.records, previous)
        return self._comparisons[previous.id]

    def _faults(self, folder: Location) -> list[str]:
        faults = find_shrinkage(self.settings, self.records, self._previous)
        if faults or not self.settings.gate.is_on:
            return faults
        from jobs.gate import find_faults

        work, previous = self._work(0, folder), self._previous
        compare = partial(self._compare, folder)
        try:
            return find_faults(work, self.records, previous, compare)
        except NnlmError:  # A damaged run must not keep out the one that replaces it.
            if not (previous and (damaged := previous.damaged_files())):
                raise
            logger.warning("The gate passes over run %s: %s is damaged", previous.id, damaged[0])
            mark_damaged(previous.folder, damaged)
            return find_faults(work, self.records, newest_good_run(self.store.root), compare)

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

"""Which earlier builds a run may reuse, and how to say in words why another will not do."""

from typing import Any

from jobs.graph import STAGES
from jobs.stage import Stage
from nnlm.settings import Settings
from nnlm.settings.models import NOT_IN_RECIPE
from nnlm.store.checksums import DamagedFile, Spread, in_threads
from nnlm.store.layout import RUN_NAME
from nnlm.store.location import Location
from nnlm.store.record import RECORD_NAME, Builds, Record
from nnlm.store.results import Encoded, Tokenized, Vocab
from nnlm.store.runs import (
    Hold,
    PublishedRun,
    latest_folder,
    latest_run,
    mark_damaged,
    newest_good_run,
)
from nnlm.store.store import Store

Recipe = dict[str, Any]
NAMED_CHANGES = 3


class Reuse:
    def __init__(
        self, store: Store, settings: Settings, planned: list[Stage], sources: dict[str, Any]
    ) -> None:
        self.store, self.settings, self.planned, self.sources = store, settings, planned, sources
        self.previous = _previous_run(store.root)
        self.spread: Spread = in_threads
        self._by_key = settings.by_key()
        self.is_unchanged = False
        """Whether `foresee` found just the previous run's builds."""
        self._is_thorough = False
        self._damage: dict[Location, list[str]] = {}

    def foresee(self) -> Builds:
        """The builds that seem to fit before anything is built.

        Unless they are just the previous run's, from now on all their files are read and checked,
        so that no damage passes into a new run.
        """
        records = Builds()
        for index, stage in enumerate(self.planned):
            self.carry_over(records, before=stage)
            inputs = stage.inputs(self.settings, [each.name for each in self.planned[:index]])
            if records.keys() >= set(inputs) and (record := self.find(stage, records)):
                records[stage.name] = record
        self.carry_over(records)
        is_complete = all(stage.name in records for stage in self.planned)
        run = self.previous
        self.is_unchanged = bool(
            run and is_complete and run.lists(records) and not Hold.read(run.folder)
        )
        if not self.is_unchanged:
            self._is_thorough, self._damage = True, {}
        return records

    def recipe(self, stage: Stage, records: Builds) -> Recipe:
        inputs = stage.inputs_among(self.settings, records)
        if stage.reads_every_build:  # It shows their figures and times, which no digest covers.
            read = {name: record.folder.name for name, record in inputs.items()}
        else:
            covered = {Tokenized.stage, Vocab.stage} if self._stands_on_encode(stage) else ()
            read = {name: record.digest for name, record in inputs.items() if name not in covered}
        return {
            "stage": stage.name,
            "version": stage.version,
            "settings": {
                key: value
                for key, value in self._by_key.items()
                if stage.depends_on(key) and key not in NOT_IN_RECIPE
            },
            "inputs": read,
            "sources": self.sources[stage.name].signature if stage.sources else {},
        }

    def _stands_on_encode(self, stage: Stage) -> bool:
        """The digest of `encode` covers the corpus and the vocabulary for every stage after it."""
        needed = stage.needed(self.settings)
        return Encoded.stage in needed or any(self._stands_on_encode(STAGES[n]) for n in needed)

    def find(self, stage: Stage, records: Builds) -> Record | None:
        builds = self.store.builds(stage.name, self.recipe(stage, records))
        return next((record for record in builds if not self._damaged_files(record)), None)

    def carry_over(self, records: Builds, before: Stage | None = None) -> None:
        """Add the previous run's stages that this one was not asked for, if they still fit."""
        for name, stage in STAGES.items():
            if stage is before or not self.previous:
                return
            is_extra = name in self.previous.stages and stage not in self.planned
            if (
                is_extra
                and name not in records
                and records.keys() >= {*stage.needed(self.settings)}
            ):
                record = self.find(stage, records)
                records |= {name: record} if record else {}

    def why_not(self, stage: Stage, recipe: Recipe) -> str:
        """Beside the build that the user would have expected to be reused."""
        if same := self.store.builds(stage.name, recipe):
            damaged = self._damaged_files(same[0])
            return _listed([f"{name} is missing or damaged" for name in damaged])
        earlier = None
        if self.previous and stage.name in self.previous.builds:
            folder = self.store.stage_folder(stage.name) / self.previous.builds[stage.name]
            if not (earlier := Record.read(folder)):
                mark_damaged(self.previous.folder, [folder / RECORD_NAME])
                return "its record is missing or damaged"
        earlier = earlier or next(iter(self.store.builds(stage.name)), None)
        return describe_changes(earlier.recipe, recipe) if earlier else "not built yet"

    def _damaged_files(self, record: Record) -> list[str]:
        if record.folder not in self._damage:
            damaged = record.damaged_files(thorough=self._is_thorough, spread=self.spread)
            self._damage[record.folder] = damaged
            if damaged and self.previous and record.folder.name in self.previous.builds.values():
                mark_damaged(self.previous.folder, [f"{record.stage}/{name}" for name in damaged])
        return self._damage[record.folder]


def _previous_run(root: Location) -> PublishedRun | None:
    """The gate needs a run to compare with even if `latest` is lost."""
    try:
        return latest_run(root) or newest_good_run(root)
    except DamagedFile:
        if folder := latest_folder(root):
            mark_damaged(folder, [RUN_NAME])
        return newest_good_run(root)


def describe_changes(before: Recipe, recipe: Recipe) -> str:
    changes = ["this version of nnlm builds it otherwise"] * (
        before["version"] != recipe["version"]
    )
    changes += [
        f"{key} changed from {before['settings'].get(key)!r} to {value!r}"
        for key, value in recipe["settings"].items()
        if before["settings"].get(key) != value
    ]
    for part in ("sources", "inputs"):
        old, new = before[part], recipe[part]
        changes += [f"{name} was added" for name in new if name not in old]
        changes += [f"{name} was removed" for name in old if name not in new]
        changes += [f"{name} changed" for name in new if old.get(name, new[name]) != new[name]]
    return _listed(changes)


def _listed(changes: list[str]) -> str:
    more = len(changes) - NAMED_CHANGES
    return "; ".join(changes[:NAMED_CHANGES]) + (f"; and {more} more" if more > 0 else "")

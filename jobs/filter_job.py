"""One filter: its table is reused or built out of sight, and then moved into place."""

import re
from dataclasses import dataclass, replace
from functools import partial

from jobs.filtering.sources import FilterSources, filter_sources
from jobs.job import Job, Watcher
from jobs.reuse import describe_changes
from jobs.stage import Stage, Work, spread
from nnlm.process.cores import in_threads
from nnlm.settings import Settings
from nnlm.store import layout
from nnlm.store.checksums import THREADS
from nnlm.store.location import Location
from nnlm.store.record import RECORD_NAME, Record
from nnlm.store.results import Filtered

_PART = re.compile(r"part-\d{5,}\.parquet")


def filter(work: Work, sources: FilterSources) -> Filtered:
    """Score every row, and mark those to keep."""
    from jobs.filtering.steps import build

    return build(work, sources)


FILTER = Stage(filter, version=2, settings=("input", "filter"), sources=filter_sources)


@dataclass(frozen=True)
class FilterOutcome:
    table: Location
    result: Filtered
    keep: float | None
    log: Location


class FilterJob(Job[FilterOutcome]):
    def __init__(self, settings: Settings, watcher: Watcher) -> None:
        self._sources, self._table = filter_sources(settings), settings.output_location()
        super().__init__(settings, watcher, [FILTER], self._table / layout.FILTER_WORK)
        self._recipe = {
            "stage": FILTER.name,
            "version": FILTER.version,
            "settings": {k: v for k, v in settings.by_key().items() if FILTER.depends_on(k)},
            "inputs": {},
            "sources": self._sources.signature,
        }

    def _look_ahead(self) -> None:
        self._reason, self._earlier = "not built yet", Record.read(self._table)
        if self._earlier and self._earlier.recipe != self._recipe:
            self._reason = describe_changes(self._earlier.recipe, self._recipe)
        elif self._earlier:
            damaged = self._earlier.damaged_files()
            self._reason = f"{damaged[0]} is missing or damaged" if damaged else ""
        self.has_work = bool(self._reason)
        if self.has_work:
            self.cluster.start()

    def ensure(self, stage: Stage) -> Record:
        if self._earlier and not self._reason:
            return self._take(self._earlier)
        on_cluster = partial(spread, self.cluster)
        return self._build(stage, self._recipe, self._reason, self._sources, on_cluster)

    def publish(self) -> FilterOutcome:
        if self.built:
            self._replace_table(self.records[FILTER.name])
        (self._table / layout.SUCCESS_NAME).write_bytes(b"")
        if not self.store.has_other_writer():
            for folder in self.store.stage_folder(FILTER.name).children():
                if folder.name != layout.CACHE:
                    folder.remove()
        result = self.records.need(Filtered).result
        return FilterOutcome(self._table, result, self.settings.filter.keep, self.log)

    def _replace_table(self, record: Record) -> None:
        """A retry finds some of the files moved already."""
        table, left = self._table, record.folder.file_sizes().keys() & record.files
        for name in (layout.SUCCESS_NAME, RECORD_NAME):
            (table / name).remove()
        for file in table.children():
            if _PART.fullmatch(file.name) and file.name not in record.files.keys() - left:
                file.remove()
        in_threads(lambda name: (record.folder / name).move_to(table / name), left, THREADS)
        replace(record, folder=table).write()

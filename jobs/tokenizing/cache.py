"""The cache of tokenized files. An entry is one large file or a pack of small ones."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any, Self

from jobs.sources import CorpusSources
from jobs.stage import Work, spread
from nnlm.corpus.files import SourceFile
from nnlm.corpus.manifest import PartInfo
from nnlm.corpus.reader import split_file
from nnlm.corpus.records import Reading
from nnlm.corpus.splits import InputSplit
from nnlm.corpus.tally import Tally
from nnlm.corpus.tokenizing import TaskConfig, TaskResult, tokenize_spill, tokenize_splits
from nnlm.store.checksums import checksums_of, read_if_whole, write_sealed
from nnlm.store.layout import ENTRY_NAME
from nnlm.store.location import Location
from nnlm.store.names import fingerprint, unique_name
from nnlm.store.store import finished_files

LEAST_SPLIT_BYTES, MOST_SPLIT_BYTES = 2 << 20, 12 << 20
MEMORY_PER_SPLIT_BYTE = 64
# What a file counts for beside its text, so that a pack of tiny ones stays a short task.
FILE_COST_BYTES = 1 << 10


def stamps(files: list[SourceFile]) -> dict[str, str]:
    return {file.source: file.stamp for file in files}


@dataclass(frozen=True)
class CacheEntry:
    stamps: dict[str, str]
    parts: list[PartInfo]
    reject_paths: list[str]
    lines_before: dict[str, int]
    """For each input split of a file, by its first byte."""
    tally: Tally
    file_sizes: dict[str, int]
    """Of what the entry holds, by path within its folder."""
    path: str
    checksums: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, files: list[SourceFile], made: list[TaskResult], root: Location, path: str) -> Self:
        """From the results of its tasks, first those that read files and then those of spills."""
        tally, lines_before, lines = Tally.total(task.tally for task in made), {}, 0
        for start, count in chain.from_iterable(task.line_counts for task in made):
            lines_before[str(start)], lines = lines, lines + count
        parts = [
            replace(
                part,
                segments=[
                    segment._replace(lines_before=lines_before.get(str(segment.split_start), 0))
                    for segment in part.segments
                ],
            )
            for task in made
            for part in task.parts
            if part.tokens
        ]
        parts.sort(key=lambda part: (part.segments[0].split_start, part.path))
        rejects = [path for task in made for path in task.reject_paths]
        return cls(
            stamps(files), parts, rejects, lines_before, tally, finished_files(root / path), path
        )

    def write(self, root: Location) -> None:
        fields = {"parts": list(map(vars, self.parts)), "tally": self.tally.as_json()}
        write_sealed(root / self.path / ENTRY_NAME, vars(self) | fields, indent=None)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        parts = list(map(PartInfo.from_json, values["parts"]))
        return replace(cls(**values), parts=parts, tally=Tally.from_json(values["tally"]))


def entries_by_split(work: Work, sources: CorpusSources) -> tuple[dict[str, list[CacheEntry]], int]:
    """Also returns how many files had to be tokenized."""
    reading = Reading.from_settings(work.settings.input, sources.rules.tokenizer)
    key = fingerprint([work.version, asdict(reading), asdict(sources.rules)])
    split_bytes = _split_bytes(work, sources)
    config = TaskConfig(reading, sources.rules, work.folder.parent, work.scratch, split_bytes)
    cached = _whole_entries(work, _cached_entries(work.cache / key), sources)
    entries, packs = {}, []
    for split, files in sources.files.items():
        entries[split], left = _reuse(files, cached)
        packs += [(split, files) for files in pack_files(left, split_bytes)]
    made = _new_entries(work, config, f"{work.cache.name}/{key}", [files for _, files in packs])
    for (split, _), entry in zip(packs, made, strict=True):
        entries[split].append(entry)
    return entries, sum(len(files) for _, files in packs)


def _split_bytes(work: Work, sources: CorpusSources) -> int:
    """Small enough to fit a task's memory, and to give each core an input split."""
    total = sum(file.text_bytes for files in sources.files.values() for file in files)
    to_share = max(-(-total // work.cluster.slots), LEAST_SPLIT_BYTES)
    return min(to_share, MOST_SPLIT_BYTES, work.cluster.task_bytes // MEMORY_PER_SPLIT_BYTE)


def _new_entries(
    work: Work, config: TaskConfig, cache: str, packs: list[list[SourceFile]]
) -> list[CacheEntry]:
    paths = [f"{cache}/{unique_name('unit')}" for _ in packs]
    tasks = []
    for path, files in zip(paths, packs, strict=True):
        groups = tasks_of(files, config.reading, config.split_bytes)
        tasks.append([(f"{path}/{number}", group) for number, group in enumerate(groups)])
    read = work.cluster.map(
        partial(tokenize_splits, config), list(chain(*tasks)), step="tokenizing"
    )
    spills = [spill for made in read for spill in made.spills]
    spilled = work.cluster.map(
        partial(tokenize_spill, config), spills, step="tokenizing large files"
    )

    entries, read_left, spilled_left = [], iter(read), iter(spilled)
    for path, files, entry_tasks in zip(paths, packs, tasks, strict=True):
        made = list(islice(read_left, len(entry_tasks)))
        made += islice(spilled_left, sum(len(task.spills) for task in made))
        entries.append(CacheEntry.of(files, made, config.root, path))
    for spill in spills:
        spill.file.remove()
    entries = _with_checksums(work, entries)
    for entry in entries:
        entry.write(config.root)
    return entries


def _with_checksums(work: Work, entries: list[CacheEntry]) -> list[CacheEntry]:
    sizes = {f"{e.path}/{name}": size for e in entries for name, size in e.file_sizes.items()}
    found = checksums_of(work.folder.parent, sizes, partial(spread, work.cluster))
    return [
        replace(e, checksums={name: found[f"{e.path}/{name}"] for name in e.file_sizes})
        for e in entries
    ]


def _whole_entries(
    work: Work, entries: list[CacheEntry], sources: CorpusSources
) -> list[CacheEntry]:
    """Of those that still fit the files, the ones that read as they were written."""
    wanted = stamps(list(chain(*sources.files.values())))
    fitting = [entry for entry in entries if entry.stamps.items() <= wanted.items()]
    read = _with_checksums(work, fitting)
    return [entry for entry, found in zip(fitting, read, strict=True) if entry == found]


def _cached_entries(cache: Location) -> list[CacheEntry]:
    """The entries in this folder that have all their files, the largest packs first."""
    entries = []
    for folder in cache.children():
        found = folder.file_sizes()
        if stored := read_if_whole(folder / ENTRY_NAME):
            entry = CacheEntry.from_json(stored)
            entries += [entry] if entry.file_sizes.items() <= found.items() else []
        elif cache.is_local and ENTRY_NAME not in found:  # Under the lock, so a failed run left it.
            folder.remove()
    return sorted(entries, key=lambda entry: -len(entry.stamps))


def _reuse(
    files: list[SourceFile], cached: list[CacheEntry]
) -> tuple[list[CacheEntry], list[SourceFile]]:
    """The entries whose files are all still there and unchanged, and the files that are left."""
    wanted, reused = stamps(files), []
    for entry in cached:
        if entry.stamps.items() <= wanted.items():
            reused.append(entry)
            for source in entry.stamps:
                del wanted[source]
    return reused, [file for file in files if file.source in wanted]


def pack_files(files: list[SourceFile], split_bytes: int) -> Iterator[list[SourceFile]]:
    """Runs of files. One that is worth a task stands alone, so a change to it costs no other."""
    small: list[SourceFile] = []
    total = 0
    for file in files:
        cost = file.text_bytes
        is_large = cost >= split_bytes // 4
        if small and (is_large or total + cost > split_bytes):
            yield small
            small, total = [], 0
        if is_large:
            yield [file]
        else:
            small.append(file)
            total += cost + FILE_COST_BYTES
    if small:
        yield small


def tasks_of(pack: list[SourceFile], reading: Reading, split_bytes: int) -> list[list[InputSplit]]:
    splits = [split for file in pack for split in split_file(file, reading, split_bytes)]
    return [splits] if len(pack) > 1 else [[split] for split in splits]

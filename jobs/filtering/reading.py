"""The input as chunks of rows in the scratch folder. A task that has finished is not run again."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from jobs.filtering.sources import FilterSources
from jobs.stage import Work
from jobs.tokenizing.cache import MEMORY_PER_SPLIT_BYTE, MOST_SPLIT_BYTES, pack_files, tasks_of
from nnlm.corpus.records import Reading, Reject
from nnlm.corpus.rows import Chunk, ReadRows, RowReader
from nnlm.corpus.splits import InputSplit
from nnlm.corpus.tally import EXAMPLES, Tally, describe_reject
from nnlm.corpus.tokenizing import GROWTH
from nnlm.errors import NnlmError
from nnlm.settings.corpus import InputSettings
from nnlm.store.checksums import (
    ANY_TIME,
    Inventory,
    checksums_of,
    in_threads,
    read_if_whole,
    write_sealed,
)
from nnlm.store.location import Location
from nnlm.store.names import fingerprint

DONE_NAME = "done.json"
# The neural model is so much slower that its tasks should be smaller.
NEURAL_SHARE = 32


class Input(NamedTuple):
    chunks: list[Chunk]
    tally: Tally
    examples: list[str]


def read_input(work: Work, sources: FilterSources) -> Input:
    # Not by the number of cores, so that the same text always makes the same chunks.
    size = min(MOST_SPLIT_BYTES, work.cluster.task_bytes // MEMORY_PER_SPLIT_BYTE)
    size //= NEURAL_SHARE if sources.model.name in ("nnlm", "mix") else 1
    packs = pack_files(sources.files, size)
    tasks = list(chain.from_iterable(tasks_of(files, sources.reading, size) for files in packs))
    step = _Step(sources.reading, [work.scratch, *work.other_scratch], GROWTH * size)
    total = sum(file.text_bytes for file in sources.files)
    results = work.cluster.map(step.read, tasks, step="reading", total_bytes=total)

    chunks, examples, lines = list[Chunk](), list[str](), 0
    for splits, read in zip(tasks, results, strict=True):
        lines = lines if splits[0].start else 0
        chunks += [chunk._replace(lines_before=lines) for chunk in read.chunks]
        examples += [
            describe_reject(source, reject._replace(line=reject.line + lines))
            for source, reject in read.examples
        ]
        lines += read.lines
    found = Input(chunks, Tally.total(read.tally for read in results), examples[:EXAMPLES])
    _check(found, sum(read.lost for read in results), work.settings.input)
    return found


def _check(found: Input, lost: int, settings: InputSettings) -> None:
    """A damaged record that has its own row is junk like any other, and needs no budget."""
    tally = found.tally
    tally.check_whole(settings)
    counted = tally
    if tally.kept and settings.error_budget:
        counted = Tally(kept=tally.read - lost)
        counted.dropped["without a row"] = lost
    if counted.is_past_budget(settings):
        raise counted.budget_error(found.examples)
    tally.check_fields(settings)
    if not found.chunks:
        skipped = "".join(f"\n  skipped {n}: {why}" for n, why in list(tally.skipped.items())[:5])
        raise NnlmError(f"There is no text in {', '.join(settings.paths[:3])}.{skipped}")


@dataclass(frozen=True)
class _Step:
    reading: Reading
    scratch: list[Location]
    """This attempt's, and then the others'."""
    chunk_bytes: int

    def read(self, splits: list[InputSplit]) -> ReadRows:
        name = fingerprint([self.chunk_bytes, [(s.file.source, s.start, s.end) for s in splits]])
        folders = [scratch / "rows" / name for scratch in self.scratch]
        for folder in folders:
            done = read_if_whole(folder / DONE_NAME)
            if done and not Inventory(folder, *done.pop("files")).damaged(ANY_TIME):
                return _from_json(folder, done)
        folder = folders[0]
        read = RowReader(self.reading, folder, self.chunk_bytes).read(splits)
        sizes = {chunk.file.name: chunk.file.info().size for chunk in read.chunks}
        files = [sizes, checksums_of(folder, sizes, in_threads)]
        write_sealed(folder / DONE_NAME, _as_json(read) | {"files": files}, indent=None)
        return read


def _as_json(read: ReadRows) -> dict[str, Any]:
    chunks = [
        (chunk.file.name, chunk.rows, chunk.size, chunk.schema.serialize().hex().decode())
        for chunk in read.chunks
    ]
    return vars(read) | {"chunks": chunks, "tally": read.tally.as_json()}


def _from_json(folder: Location, stored: dict[str, Any]) -> ReadRows:
    chunks = [
        Chunk(folder / name, rows, size, pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(schema))))
        for name, rows, size, schema in stored["chunks"]
    ]
    examples = [(source, Reject(*reject)) for source, reject in stored["examples"]]
    tally = Tally.from_json(stored["tally"])
    return replace(ReadRows(**stored), chunks=chunks, tally=tally, examples=examples)

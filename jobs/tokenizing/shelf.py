"""The corpus as units: those on the shelf that still fit, and new ones for the other files."""

from dataclasses import asdict
from functools import partial
from itertools import chain, islice

from jobs.sources import CorpusSources
from jobs.stage import Work
from jobs.tokenizing.cutter import Orders, cut_pieces, cut_spill
from jobs.tokenizing.units import Unit, pack, reuse, shelved_units
from nnlm.corpus.files import SourceFile
from nnlm.corpus.reader import split_file
from nnlm.corpus.records import Reading
from nnlm.store.names import fingerprint, unique_name

LEAST_PIECE_BYTES, MOST_PIECE_BYTES = 2 << 20, 12 << 20
MEMORY_PER_PIECE_BYTE = 64


def units_by_split(work: Work, sources: CorpusSources) -> tuple[dict[str, list[Unit]], int]:
    """Also returns how many files had to be tokenized."""
    reading = Reading.from_settings(work.settings.input)
    key = fingerprint([work.version, asdict(reading), asdict(sources.rules)])
    piece_bytes = _piece_bytes(work, sources)
    orders = Orders(reading, sources.rules, work.folder.parent, work.scratch, piece_bytes)
    shelved = shelved_units(work.cache / key)
    units, packs = {}, []
    for split, files in sources.files.items():
        units[split], left = reuse(files, shelved)
        packs += [(split, files) for files in pack(left, piece_bytes)]
    made = _cut_units(work, orders, f"{work.cache.name}/{key}", [files for _, files in packs])
    for (split, _), unit in zip(packs, made, strict=True):
        units[split].append(unit)
    return units, sum(len(files) for _, files in packs)


def _piece_bytes(work: Work, sources: CorpusSources) -> int:
    """Small enough to fit a task's memory, and to give each core a piece."""
    total = sum(file.text_bytes for files in sources.files.values() for file in files)
    to_share = max(-(-total // work.cluster.slots), LEAST_PIECE_BYTES)
    return min(to_share, MOST_PIECE_BYTES, work.cluster.task_bytes // MEMORY_PER_PIECE_BYTE)


def _cut_units(work: Work, orders: Orders, shelf: str, packs: list[list[SourceFile]]) -> list[Unit]:
    paths = [f"{shelf}/{unique_name('unit')}" for _ in packs]
    tasks = []
    for path, files in zip(paths, packs, strict=True):
        pieces = [
            piece
            for file in files
            for piece in split_file(file, orders.reading, orders.piece_bytes)
        ]
        groups = [pieces] if len(files) > 1 else [[piece] for piece in pieces]
        tasks.append([(f"{path}/{number}", group) for number, group in enumerate(groups)])
    read = work.cluster.map(partial(cut_pieces, orders), list(chain(*tasks)), step="tokenizing")
    spills = [spill for made in read for spill in made.spills]
    cut = work.cluster.map(partial(cut_spill, orders), spills, step="tokenizing large files")

    units, read_left, cut_left = [], iter(read), iter(cut)
    for path, files, unit_tasks in zip(paths, packs, tasks, strict=True):
        made = list(islice(read_left, len(unit_tasks)))
        made += islice(cut_left, sum(len(task.spills) for task in made))
        units.append(Unit.of(files, made, orders.root, path))
        units[-1].write(orders.root)
    return units

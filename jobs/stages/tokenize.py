"""Files to parts of tokenized text. Only the files that no shelved unit covers are read."""

from collections import Counter
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from jobs.graph import STAGES
from jobs.sources import CorpusSources
from jobs.stage import Work
from jobs.tokenizing.cutter import Recipe, cut_pieces, cut_spill
from jobs.tokenizing.dedup import deduplicate
from jobs.tokenizing.units import Unit, pack, reuse, shelved_units
from nnlm.corpus.files import SourceFile
from nnlm.corpus.manifest import MANIFEST_NAME, place_parts
from nnlm.corpus.reader import split_file
from nnlm.corpus.records import Reading, Reject
from nnlm.corpus.tally import DUPLICATE, EXAMPLES, Tally, describe_reject
from nnlm.errors import NnlmError
from nnlm.store.location import Location
from nnlm.store.record import Facts
from nnlm.store.store import fingerprint, unique_name
from nnlm.store.tables import part_name, read_arrow, write_parquet
from nnlm.tables import RULES_NAME
from nnlm.text.tokenizer import tokenizer_for

MOST_PIECE_BYTES = 12 << 20
MEMORY_PER_PIECE_BYTE = 64
REJECTED = pa.schema(
    {
        "source": "string",
        "line": "int64",
        "reason": "string",
        "detail": "string",
        "records": "int64",
    }
)
_SKIPPED = pa.schema({"source": "string", "reason": "string"})


def build(work: Work) -> Facts:
    sources: CorpusSources = work.sources
    # Made here first, while Spark starts, so that local workers find it compiled.
    unused_entries = tokenizer_for(sources.rules).entries_without_effect()
    units, files_cut = _units_by_split(work)
    every_unit = [unit for split in units.values() for unit in split]
    tally = Tally()
    for unit in every_unit:
        tally.add(unit.tally)
    examples = _account_for_rejects(work, every_unit, tally)

    given = [
        replace(p, split=split) for split in units for unit in units[split] for p in unit.parts
    ]
    parts, documents = place_parts(given)
    _refuse_empty_splits(sources, {part.split for part in parts}, tally)
    repeated_sentences = 0
    if work.settings.input.dedup:
        distinct, repeated_documents, repeated_sentences = deduplicate(work, parts)
        parts, documents = place_parts(distinct)
        tally.add(Tally(kept=-repeated_documents, dropped=Counter({DUPLICATE: repeated_documents})))

    skipped = sources.skipped | dict.fromkeys(sorted(tally.binary_files), "not text")
    skipped_table = pa.table([list(skipped), list(skipped.values())], schema=_SKIPPED)
    write_parquet(skipped_table, work.folder / "skipped" / part_name(0))
    (work.folder / MANIFEST_NAME).write_json(list(map(vars, parts)))
    (work.folder / RULES_NAME).write_json(asdict(sources.rules))
    files = [
        file for split in sources.files.values() for file in split if file.source not in skipped
    ]
    return {
        "files": len(files),
        "files_tokenized": files_cut,
        "bytes": sum(file.size for file in files),
        "records_read": tally.read,
        "records_kept": tally.kept,
        "dropped": dict(+tally.dropped),
        "rejected_examples": examples,
        "skipped": skipped_table[:100].to_pylist(),
        "documents": documents,
        "tokens": sum(part.tokens for part in parts),
        "stopwords_removed": tally.stopwords,
        "duplicate_sentences": repeated_sentences,
        "entries_without_effect": unused_entries,
        # Of the content, so that a file which was only touched leaves every later stage standing.
        "digest": fingerprint(
            [asdict(sources.rules), [(p.split, p.digest, p.segments) for p in parts]]
        ),
        "shelved": {
            f"{unit.path.partition('/')[2]}/{name}": size
            for unit in every_unit
            for name, size in unit.file_sizes.items()
        },
    }


def _units_by_split(work: Work) -> tuple[dict[str, list[Unit]], int]:
    """Also returns how many files had to be tokenized."""
    reading = Reading.from_settings(work.settings.input)
    key = fingerprint([STAGES[work.stage].version, asdict(reading), asdict(work.sources.rules)])
    piece_bytes = min(MOST_PIECE_BYTES, work.cluster.task_bytes // MEMORY_PER_PIECE_BYTE)
    recipe = Recipe(reading, work.sources.rules, work.folder.parent, work.scratch, piece_bytes)
    shelved = shelved_units(work.shelf / key)
    units, packs = {}, []
    for split, files in work.sources.files.items():
        units[split], left = reuse(files, shelved)
        packs += [(split, files) for files in pack(left, piece_bytes)]
    made = _cut_units(work, recipe, f"{work.shelf.name}/{key}", [files for _, files in packs])
    for (split, _), unit in zip(packs, made, strict=True):
        units[split].append(unit)
    return units, sum(len(files) for _, files in packs)


def _cut_units(work: Work, recipe: Recipe, shelf: str, packs: list[list[SourceFile]]) -> list[Unit]:
    paths = [f"{shelf}/{unique_name('unit')}" for _ in packs]
    tasks = []
    for path, files in zip(paths, packs, strict=True):
        pieces = [
            piece
            for file in files
            for piece in split_file(file, recipe.reading, recipe.piece_bytes)
        ]
        groups = [pieces] if len(files) > 1 else [[piece] for piece in pieces]
        tasks.append([(f"{path}/{number}", group) for number, group in enumerate(groups)])
    read = work.cluster.map(partial(cut_pieces, recipe), list(chain(*tasks)), step="tokenizing")
    spills = [spill for made in read for spill in made.spills]
    cut = work.cluster.map(partial(cut_spill, recipe), spills, step="tokenizing large files")

    units, read_left, cut_left = [], iter(read), iter(cut)
    for path, files, unit_tasks in zip(paths, packs, tasks, strict=True):
        made = list(islice(read_left, len(unit_tasks)))
        made += islice(cut_left, sum(len(task.spills) for task in made))
        units.append(Unit.of(files, made, recipe.root, path))
        units[-1].write(recipe.root)
    return units


def _account_for_rejects(work: Work, units: list[Unit], tally: Tally) -> list[str]:
    """Write the table of what was set aside, and fail if it is too much. Returns examples."""
    files = [(path, unit.lines_before) for unit in units for path in unit.reject_paths]

    def write_table(folder: Location) -> list[str]:
        write = partial(_write_rejected, work.folder.parent, folder)
        examples = work.cluster.map(write, list(enumerate(files)), step="listing bad records")
        return list(islice(chain(*examples), EXAMPLES))

    if tally.is_past_budget(work.settings.input):
        table = work.scratch / "rejected"  # A failed attempt's own folder is swept away.
        raise tally.budget_error(write_table(table), f"All are listed in {table}. ")
    tally.check_fields(work.settings.input.text_field)
    write_parquet(REJECTED.empty_table(), work.folder / "rejected" / part_name(len(files)))
    return write_table(work.folder / "rejected")


def _write_rejected(
    root: Location, folder: Location, task: tuple[int, tuple[str, dict[str, int]]]
) -> list[str]:
    number, (path, lines_before) = task
    rows = read_arrow(root / path).to_pylist()
    for row in rows:
        row["line"] += lines_before[str(row.pop("piece_start"))]
    write_parquet(pa.Table.from_pylist(rows, REJECTED), folder / part_name(number))
    return [describe_reject(row.pop("source"), Reject(**row)) for row in rows[:EXAMPLES]]


def _refuse_empty_splits(sources: CorpusSources, with_text: set[str], tally: Tally) -> None:
    for split, files in sources.files.items():
        if files and split not in with_text:
            cause = "it is empty, or blank"
            if tally.binary_files:
                cause = "it is not text"
            elif tally.stopwords:
                cause = "every word is in text.stopwords"
            others = f" or the {len(files) - 1} other files" if len(files) > 1 else ""
            raise NnlmError(f"There is no text in {files[0].source}{others}: {cause}.")

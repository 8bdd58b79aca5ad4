"""Files to parts of tokenized text. Only the files that no shelved unit covers are read."""

from collections import Counter
from dataclasses import asdict, replace

from jobs.sources import CorpusSources
from jobs.stage import Work
from jobs.tokenizing.dedup import deduplicate
from jobs.tokenizing.rejects import account_for_rejects, account_for_skipped
from jobs.tokenizing.shelf import units_by_split
from jobs.tokenizing.units import Unit
from nnlm.corpus.manifest import PartInfo, place_parts, write_manifest
from nnlm.corpus.tally import DUPLICATE, Tally
from nnlm.errors import NnlmError
from nnlm.store.names import fingerprint
from nnlm.store.record import Facts
from nnlm.text.rules import RULES_NAME
from nnlm.text.tokenizer import tokenizer_for


def build(work: Work) -> Facts:
    sources: CorpusSources = work.sources
    # Made here first, while Spark starts, so that local workers find it compiled.
    unused_entries = tokenizer_for(sources.rules).entries_without_effect()
    units, files_tokenized = units_by_split(work)
    every_unit = [unit for split in units.values() for unit in split]
    tally = Tally.total(unit.tally for unit in every_unit)
    examples = account_for_rejects(work, every_unit, tally)

    parts, documents = place_parts(_parts_of(units))
    _refuse_empty_splits(sources, {part.split for part in parts}, tally)
    duplicate_sentences = 0
    if work.settings.input.dedup:
        distinct, duplicate_records, duplicate_sentences = deduplicate(work, parts)
        parts, documents = place_parts(distinct)
        tally.add(Tally(kept=-duplicate_records, dropped=Counter({DUPLICATE: duplicate_records})))

    write_manifest(parts, work.folder)
    (work.folder / RULES_NAME).write_json(asdict(sources.rules))
    return _file_facts(work, tally) | {
        "files_tokenized": files_tokenized,
        "records_read": tally.read,
        "records_kept": tally.kept,
        "dropped": dict(+tally.dropped),
        "rejected_examples": examples,
        "documents": documents,
        "tokens": sum(part.tokens for part in parts),
        "stopwords_removed": tally.stopwords,
        "duplicate_sentences": duplicate_sentences,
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


def _parts_of(units: dict[str, list[Unit]]) -> list[PartInfo]:
    return [replace(p, split=split) for split in units for unit in units[split] for p in unit.parts]


def _file_facts(work: Work, tally: Tally) -> Facts:
    skipped = work.sources.skipped | dict.fromkeys(sorted(tally.binary_files), "not text")
    listed = [file for files in work.sources.files.values() for file in files]
    sizes = [file.size for file in listed if file.source not in skipped]
    return {"files": len(sizes), "bytes": sum(sizes), "skipped": account_for_skipped(work, skipped)}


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

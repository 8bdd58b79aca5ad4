"""Files to parts of tokenized text. Only the files that no cache entry covers are read."""

from collections import Counter
from dataclasses import asdict, replace

from jobs.sources import CorpusSources
from jobs.stage import Cached, Work
from jobs.stages.learning import learn_words
from jobs.tokenizing.cache import CacheEntry, entries_by_split
from jobs.tokenizing.dedup import deduplicate, without_near_copies
from jobs.tokenizing.rejects import account_for_rejects, account_for_skipped
from nnlm.corpus.manifest import PartInfo, place_parts, write_manifest
from nnlm.corpus.tally import DUPLICATE, NEAR_DUPLICATE, Tally
from nnlm.errors import NnlmError
from nnlm.store.names import fingerprint
from nnlm.store.results import Tokenized
from nnlm.text.rules import RULES_NAME, TextRules
from nnlm.text.tokenizer import tokenizer_for

LAYOUTS_KEPT = 20


def build(work: Work, sources: CorpusSources) -> Cached[Tokenized]:
    # Made here first, while Spark starts, so that local workers find it compiled.
    unused_words = tokenizer_for(sources.rules).entries_without_effect()
    entries, files_tokenized = entries_by_split(work, sources)
    every_entry = [entry for split in entries.values() for entry in split]
    tally = Tally.total(entry.tally for entry in every_entry)
    examples = account_for_rejects(work, every_entry, tally)

    parts, documents = place_parts(_parts_of(entries))
    _refuse_empty_splits(sources, {part.split for part in parts}, tally)
    duplicate_sentences = 0
    if work.settings.input.dedup:
        distinct, duplicate_records, duplicate_sentences = deduplicate(work, parts)
        parts, documents = place_parts(distinct)
        tally.add(Tally(kept=-duplicate_records, dropped=Counter({DUPLICATE: duplicate_records})))
    if work.settings.input.dedup == "near":
        distinct, near_copies, _ = without_near_copies(work, parts)
        parts, documents = place_parts(distinct)
        tally.add(Tally(kept=-near_copies, dropped=Counter({NEAR_DUPLICATE: near_copies})))

    rules = sources.rules
    if work.settings.text.learn_words:
        learned, parts = learn_words(work, parts)
        rules = replace(rules, learned_words=learned)

    write_manifest(parts, work.folder)
    (work.folder / RULES_NAME).write_json(asdict(rules))
    skipped = sources.skipped | dict(sorted(tally.skipped.items()))
    read = [
        file for files in sources.files.values() for file in files if file.source not in skipped
    ]
    result = Tokenized(
        files=len(read),
        bytes=sum(file.size for file in read),
        files_tokenized=files_tokenized,
        skipped=account_for_skipped(work, skipped),
        records_read=tally.read,
        records_kept=tally.kept,
        dropped=dict(+tally.dropped),
        rejected_examples=examples,
        documents=documents,
        tokens=sum(part.tokens for part in parts),
        stopwords_removed=tally.stopwords,
        duplicate_sentences=duplicate_sentences,
        entries_without_effect=unused_words,
        layouts=tally.commonest_layouts()[:LAYOUTS_KEPT],
        records_with_markup=tally.cleaned,
        learned_words=len(rules.learned_words),
    )
    cached = [entry.path.partition("/")[2] for entry in every_entry]
    return Cached(result, cached, _digest(rules, parts))


def _digest(rules: TextRules, parts: list[PartInfo]) -> str:
    """Text that reads as it did has the digest that it had, and so keeps its stored models."""
    unsaid = [("links", True), ("learned_words", ()), ("speech", False), ("lexicon", "")]
    unsaid += [("unknown_word", TextRules.unknown_word)]
    stated = {name: value for name, value in asdict(rules).items() if (name, value) not in unsaid}
    # A segment's last field, its archive, is the start of its source.
    return fingerprint([stated, [(p.split, p.digest, [s[:-1] for s in p.segments]) for p in parts]])


def _parts_of(entries: dict[str, list[CacheEntry]]) -> list[PartInfo]:
    return [
        replace(p, split=split)
        for split in entries
        for entry in entries[split]
        for p in entry.parts
    ]


def _refuse_empty_splits(sources: CorpusSources, with_text: set[str], tally: Tally) -> None:
    for split, files in sources.files.items():
        if files and split not in with_text:
            cause = "it is empty, or blank"
            if tally.skipped:
                cause = "skipped {}: {}".format(*min(tally.skipped.items()))
            elif tally.stopwords:
                cause = "every word is in text.stopwords"
            others = f" or the {len(files) - 1} other files" if len(files) > 1 else ""
            raise NnlmError(f"There is no text in {files[0].source}{others}: {cause}.")

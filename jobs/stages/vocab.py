"""The vocabulary. A shuffle sums each word's counts; only the chosen words reach the driver."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from jobs.tokenizing.corpus import PartGroup
from nnlm.corpus.holdout import TRAIN
from nnlm.corpus.parts import Part
from nnlm.counts import words
from nnlm.errors import NnlmError
from nnlm.ids.special import SPECIAL_TOKENS
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Tokenized, Vocab
from nnlm.store.tables import as_numpy, part_name, table_from_blocks, table_to_bytes, write_parquet
from nnlm.text.rules import TextRules

if TYPE_CHECKING:
    from pyspark import Broadcast

MEMORY_PER_TOKEN = 32
# Tasks count sentences and documents under this token, which no text can hold.
SENTENCE_ROW = " "


class _Totals(NamedTuple):
    chosen: pa.Table
    marks: list[dict[str, int]]
    types: int
    tokens: int
    highest_count: int


def build(work: Work, corpus: Built[Tokenized]) -> Vocab:
    settings, groups = work.settings.vocab, PartGroup.all(work, corpus)
    tokens = sum(part.tokens for group in groups for part in group.parts if part.split == "train")
    min_count = settings.min_count or words.default_min_count(tokens)
    choose: Callable[[pa.Table], pa.Table]
    choose = partial(words.commonest, min_count=min_count, max_size=settings.max_size)
    if (listed := _fixed_words(work, corpus)) is not None:
        choose = partial(_listed, work.cluster.share(listed))

    partitions = work.cluster.partitions(tokens * MEMORY_PER_TOKEN)
    scatter, gather = partial(scatter_counts, partitions), partial(gather_counts, choose)
    totals: list[_Totals] = work.cluster.exchange(
        scatter, groups, gather, partitions, step="counting words"
    )
    chosen = pa.concat_tables(total.chosen for total in totals)
    chosen = words.in_order_of(listed, chosen) if listed is not None else choose(chosen)
    tokens, known = sum(total.tokens for total in totals), pc.sum(chosen["count"]).as_py()
    if not known:
        raise _no_words(work, tokens, min_count, max(total.highest_count for total in totals))

    (mark,) = (mark for total in totals for mark in total.marks)
    specials = {
        "token": SPECIAL_TOKENS,
        "count": [tokens - known, mark["count"], mark["count"]],
        "doc_count": [
            _documents_with_unknown(work, groups, chosen) if known < tokens else 0,
            mark["doc_count"],
            mark["doc_count"],
        ],
    }
    table = pa.concat_tables([pa.table(specials, schema=chosen.schema), chosen])
    table = table.set_column(0, "token", table["token"].cast(pa.string()))
    ids = pa.array(np.arange(len(table), dtype=np.int32))
    write_parquet(table.add_column(0, "id", ids), work.folder / part_name(0))
    return Vocab(
        size=len(table),
        types=sum(total.types for total in totals),
        tokens=tokens,
        unknown=tokens - known,
        sentences=mark["count"],
        min_count=min_count if listed is None else None,
    )


def _fixed_words(work: Work, corpus: Built[Tokenized]) -> pa.Array | None:
    file, rules = work.settings.vocab.file, TextRules.read(corpus.folder)
    if rules.lexicon:
        return pa.array(rules.words, pa.large_string())
    return words.read_word_list(Location.parse(file)) if file else None


def train_parts(group: PartGroup) -> Iterator[tuple[Part, int]]:
    for info, part, splits in group.read():
        shared = info.segments[0].first_doc_id if info.shares_document else words.UNSHARED
        if (splits == TRAIN).any():
            yield part.keep(splits == TRAIN), shared


def scatter_counts(partitions: int, group: PartGroup) -> Blocks:
    tables = [words.WORD_COUNTS.empty_table()]
    for part, shared in train_parts(group):
        mark = [[SENTENCE_ROW], [shared], [len(part.sentence_hashes)], [len(part.doc_lines)]]
        tables += [words.count_words(part, shared), pa.table(mark, schema=words.WORD_COUNTS)]
    merged = words.merge_counts(pa.concat_tables(tables))
    for destination, table in words.split_by_token(merged, partitions):
        yield destination, table_to_bytes(table)


def gather_counts(choose: Callable[[pa.Table], pa.Table], _: int, blocks: list[bytes]) -> _Totals:
    table = words.total_counts(
        table_from_blocks(blocks) if blocks else words.WORD_COUNTS.empty_table()
    )
    is_mark = pc.equal(table["token"], SENTENCE_ROW)
    marks, table = table.filter(is_mark).to_pylist(), table.filter(pc.invert(is_mark))
    counts = as_numpy(table["count"])
    return _Totals(choose(table), marks, len(table), int(counts.sum()), int(counts.max(initial=0)))


def _listed(listed: "Broadcast[pa.Array]", table: pa.Table) -> pa.Table:
    return table.filter(pc.is_in(table["token"], listed.value))


def _documents_with_unknown(work: Work, groups: list[PartGroup], chosen: pa.Table) -> int:
    find = partial(_find_unknown, work.cluster.share(chosen["token"].combine_chunks()))
    found = [
        pair for pairs in work.cluster.map(find, groups, step="counting <unk>") for pair in pairs
    ]
    shared = {document for document, count in found if count and document != words.UNSHARED}
    return len(shared) + sum(count for document, count in found if document == words.UNSHARED)


def _find_unknown(known: "Broadcast[pa.Array]", group: PartGroup) -> list[tuple[int, int]]:
    found = []
    for part, shared in train_parts(group):
        unknown = ~pc.is_in(part.words, known.value).to_numpy(zero_copy_only=False)
        starts = part.sentence_offsets[part.doc_offsets[:-1]]
        found.append((shared, int(np.logical_or.reduceat(unknown[part.ids], starts).sum())))
    return found


def _no_words(work: Work, tokens: int, min_count: int, highest_count: int) -> NnlmError:
    if not tokens:
        return NnlmError("All the text was held out. Lower input.holdout, or set it to 0.")
    for key in ("vocab.file", "text.lexicon"):
        if file := work.settings.by_key()[key]:
            return NnlmError(f"No word of {key} ({file}) occurs in the text.")
    return NnlmError(
        f"The vocabulary is empty: vocab.min_count is {min_count}, but the commonest word occurs "
        f"{highest_count} times. Lower it."
    )

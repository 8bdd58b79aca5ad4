"""The training text's words that the vocabulary left out. Scores learn from them how to spell."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from jobs.stages.vocab import MEMORY_PER_TOKEN, train_parts
from jobs.tokenizing.corpus import PartGroup
from nnlm.arrays.hashing import hash_words
from nnlm.counts import words
from nnlm.ids.vocabulary import cached_vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import RareWords, Tokenized, Vocab
from nnlm.store.tables import part_name, table_from_blocks, table_to_bytes, write_parquet

MOST_WORDS = 500_000


def build(work: Work, corpus: Built[Tokenized], vocab: Built[Vocab]) -> RareWords:
    tables = [_gather(0, [])]
    if vocab.result.unknown:
        partitions = work.cluster.partitions(vocab.result.unknown * 4 * MEMORY_PER_TOKEN)
        scatter, groups = partial(_scatter, vocab.folder, partitions), PartGroup.all(work, corpus)
        tables = work.cluster.exchange(scatter, groups, _gather, partitions, step="counting words")
    table = words.commonest(_at_most(pa.concat_tables(tables)), min_count=1, max_size=0)
    table = table.cast(pa.schema({"token": pa.string(), "count": pa.int64()}))
    write_parquet(table, work.folder / part_name(0))
    return RareWords(rows=len(table))


def _scatter(vocab: Location, partitions: int, group: PartGroup) -> Blocks:
    counted = [words.count_words(part, words.UNSHARED) for part, _ in train_parts(group)]
    table = pa.concat_tables([words.WORD_COUNTS.empty_table(), *counted])
    known = cached_vocabulary(vocab).tokens.cast(pa.large_string())
    rare = table.filter(pc.invert(pc.is_in(table["token"], known)))
    for destination, share in words.split_by_token(words.merge_counts(rare), partitions):
        yield destination, table_to_bytes(share)


def _gather(_: int, blocks: list[bytes]) -> pa.Table:
    table = table_from_blocks(blocks) if blocks else words.WORD_COUNTS.empty_table()
    return _at_most(words.total_counts(table).select(["token", "count"]))


def _at_most(table: pa.Table) -> pa.Table:
    """The commonest. A hash decides among equals, where code points would favour one script."""
    if len(table) <= MOST_WORDS:
        return table
    keys = pa.table({"count": table["count"], "hash": hash_words(table["token"].combine_chunks())})
    return table.take(
        pc.sort_indices(keys, [("count", "descending"), ("hash", "ascending")])[:MOST_WORDS]
    )

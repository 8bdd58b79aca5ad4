"""How often each word occurs and in how many documents, and which words make the vocabulary."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.compiled import kernel
from nnlm.arrays.hashing import hash_words
from nnlm.corpus.parts import Part
from nnlm.errors import NnlmError
from nnlm.ids.special import SPECIAL_TOKENS
from nnlm.store.encodings import read_lines
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, parquet_files, read_parquet

# `shared` is the id of a document that lies in several parts, which must count once; otherwise -1.
WORD_COUNTS = pa.schema(
    {"token": pa.large_string(), "shared": "int64", "count": "int64", "doc_count": "int64"}
)
UNSHARED = -1
_MIN_COUNT_FROM_TOKENS = ((5_000_000, 5), (500_000, 3), (10_000, 2), (0, 1))


def default_min_count(tokens: int) -> int:
    return next(count for least, count in _MIN_COUNT_FROM_TOKENS if tokens >= least)


def count_words(part: Part, shared: int) -> pa.Table:
    doc_offsets = part.sentence_offsets[part.doc_offsets]
    counts, doc_counts = count_ids(part.ids, doc_offsets, len(part.words))
    columns = [part.words, np.full(len(counts), shared), counts, doc_counts]
    return pa.table(columns, schema=WORD_COUNTS).filter(counts > 0)


@kernel
def count_ids(ids: np.ndarray, doc_offsets: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    # Count, documents and last document share a cache line.
    tallies = np.zeros((size, 3), np.int64)
    for doc in range(1, len(doc_offsets)):
        for word in ids[doc_offsets[doc - 1] : doc_offsets[doc]]:
            tallies[word, 0] += 1
            tallies[word, 1] += tallies[word, 2] != doc
            tallies[word, 2] = doc
    return tallies[:, 0].copy(), tallies[:, 1].copy()


def merge_counts(table: pa.Table) -> pa.Table:
    """One row for each token and shared document."""
    merged = _summed(table, ["token", "shared"])
    once = pc.if_else(pc.equal(merged["shared"], UNSHARED), merged["doc_count"], 1)
    return merged.set_column(3, "doc_count", once)


def total_counts(table: pa.Table) -> pa.Table:
    """One row for each token."""
    has_shared = pc.any(pc.not_equal(table["shared"], UNSHARED)).as_py()
    return _summed(merge_counts(table) if has_shared else table, ["token"])


def _summed(table: pa.Table, keys: list[str]) -> pa.Table:
    # Arrow groups by `string` four times as fast as by `large_string`.
    groups = _with_tokens_as(table, pa.string()).group_by(keys, use_threads=False)
    sums = groups.aggregate([("count", "sum"), ("doc_count", "sum")])
    return _with_tokens_as(sums.rename_columns([*keys, "count", "doc_count"]), pa.large_string())


def _with_tokens_as(table: pa.Table, kind: pa.DataType) -> pa.Table:
    return table.set_column(0, "token", table["token"].cast(kind))


def split_by_token(table: pa.Table, partitions: int) -> Iterator[tuple[int, pa.Table]]:
    destinations = hash_words(table["token"].combine_chunks()) % np.uint64(partitions)
    table, end = table.take(np.argsort(destinations)), 0
    for destination, rows in enumerate(np.bincount(destinations.astype(np.int64)).tolist()):
        yield destination, table[end : (end := end + rows)]


def commonest(table: pa.Table, min_count: int, max_size: int) -> pa.Table:
    """By falling count, then by code point, which is the order of UTF-8's bytes."""
    is_word = pc.invert(pc.is_in(table["token"], pa.array(SPECIAL_TOKENS, pa.large_string())))
    table = table.filter(pc.and_(is_word, as_numpy(table["count"]) >= min_count))
    return table.sort_by([("count", "descending"), ("token", "ascending")])[: max_size or None]


def in_order_of(words: pa.Array, table: pa.Table) -> pa.Table:
    """A row for each of `words`, with counts of 0 for those that `table` lacks."""
    rows = table.take(pc.index_in(words, table["token"].combine_chunks()))
    counts = {name: rows[name].fill_null(0) for name in ("count", "doc_count")}
    return pa.table({"token": words} | counts)


def read_word_list(place: Location) -> pa.Array:
    """A vocab table, or the first field of each line, so that a lexicon will do."""
    files = [place] if place.name.endswith(".parquet") else []
    if files or not place.info().is_file:
        tables = [read_parquet(file) for file in files or parquet_files(place)]
        if not tables or "token" not in tables[0].column_names:
            raise NnlmError(f"vocab.file: {place} is neither a word list nor a vocab table.")
        listed = pa.concat_tables(tables)["token"].to_pylist()
    else:
        listed = [line.split()[0] for line in read_lines(place) if line.strip()]
    words = [word for word in dict.fromkeys(listed) if word not in SPECIAL_TOKENS]
    return pa.array(words, pa.large_string())

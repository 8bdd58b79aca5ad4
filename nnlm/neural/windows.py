"""The training shards: long chunks of ids, each with its left context, so that a window is a slice.

A row has `ids` (the context, then `CHUNK_LENGTH` more) and as many `targets`, true for the ids to
predict. `<s>` fills what lies beyond the text. A model never looks past a `<s>`.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib.stride_tricks import sliding_window_view

from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS
from nnlm.store.location import Location
from nnlm.store.tables import write_parquet

CHUNK_LENGTH = 4096
CHUNKS_PER_ROW_GROUP = 32


@dataclass(frozen=True)
class RowGroup:
    """The unit in which the loader shuffles and reads."""

    file: Location
    index: int
    tokens: int


def cut_chunks(
    stream: np.ndarray, targets: np.ndarray, before: np.ndarray, *, context: int, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Ids and targets, both [chunks, context + length]. `before` is the text left of `stream`."""
    before = before[-context:]
    padding = -len(stream) % length
    ids = np.pad(
        np.concatenate([before, stream]).astype(np.int32),
        (context - len(before), padding),
        constant_values=BOS,
    )
    own_targets = np.pad(targets, (0, padding)).reshape(-1, length)
    chunks = sliding_window_view(ids, context + length)[::length]
    return chunks, np.pad(own_targets, ((0, 0), (context, 0)))


def targets_of(sentences: Sentences, skipped: np.ndarray | None = None) -> np.ndarray:
    """Which places of the sentences' stream are predicted. `skipped` has a flag per sentence."""
    stream = sentences.stream()
    if skipped is None:
        return stream != BOS
    ends = stream == EOS
    return (stream != BOS) & ~skipped[np.cumsum(ends) - ends]


def write_shard(
    stream: np.ndarray, targets: np.ndarray, before: np.ndarray, file: Location, *, context: int
) -> list[int]:
    """Returns the number of targets in each row group."""
    ids, flags = cut_chunks(stream, targets, before, context=context, length=CHUNK_LENGTH)
    columns = {
        name: pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        for name, values in (("ids", ids), ("targets", flags))
    }
    write_parquet(
        pa.table(columns), file, row_group_size=CHUNKS_PER_ROW_GROUP, use_dictionary=False
    )
    return np.add.reduceat(flags.sum(1), np.arange(0, len(flags), CHUNKS_PER_ROW_GROUP)).tolist()


def list_row_groups(folder: Location, shards: dict[str, list[int]]) -> list[RowGroup]:
    """Those with targets. `shards` holds what `write_shard` returned, by file name."""
    return [
        RowGroup(folder / name, index, tokens)
        for name, sizes in shards.items()
        for index, tokens in enumerate(sizes)
        if tokens
    ]


def read_row_group(row_group: RowGroup) -> tuple[np.ndarray, np.ndarray]:
    """Ids and targets, both [chunks, context + CHUNK_LENGTH]."""
    with row_group.file.open() as source:
        table = pq.ParquetFile(source).read_row_group(row_group.index, use_threads=False)
    ids, targets = (
        column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(table), -1)
        for column in table.columns
    )
    return ids, targets

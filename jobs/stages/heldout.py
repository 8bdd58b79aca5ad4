"""Which held-out sentences training has seen, or nearly. A model proves nothing on those."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np
import pyarrow as pa

from jobs.stage import Work
from nnlm.corpus.overlap import is_seen, likeness
from nnlm.ids.sentences import Sentences, shard_files
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Repeats
from nnlm.store.tables import write_arrow


def build(work: Work, encoded: Built[Encoded]) -> Repeats:
    given, shares = work.settings.input, {}
    splits = [split for split in ("valid", "test") if encoded.result.shards[split]]
    files = [file for split in splits for file in shard_files(encoded, split)]
    marks: Iterator[np.ndarray] = (np.zeros(len(Sentences.read(file)), bool) for file in files)
    # The user's own files are scored whole. Held-out text is capped, so the driver can hold it.
    if files and not (given.valid or given.test):
        marks = _seen(work, list(map(Sentences.read, files)), shard_files(encoded))
    for split in splits:
        shards, repeated_tokens = encoded.result.shards[split], 0
        for shard, repeated in zip(shards, marks, strict=False):
            write_arrow(pa.table({"repeated": repeated}), work.folder / shard["file"])
            lengths = np.diff(Sentences.read(encoded.folder / shard["file"]).offsets)
            repeated_tokens += int(lengths[repeated].sum())
        shares[split] = repeated_tokens / sum(shard["tokens"] for shard in shards)
    return Repeats(repeated_share=shares)


def _seen(work: Work, shards: list[Sentences], train: list[Location]) -> Iterator[np.ndarray]:
    held_out = Sentences.concatenate(shards)
    found = work.cluster.map(partial(_measure, held_out), train, step="finding repeats")
    seen = is_seen(held_out, reduce(np.maximum, found, np.zeros(len(held_out), np.uint8)))
    return iter(np.split(seen, np.cumsum(list(map(len, shards)))))


def _measure(held_out: Sentences, shard: Location) -> np.ndarray:
    return likeness(held_out, Sentences.read(shard))

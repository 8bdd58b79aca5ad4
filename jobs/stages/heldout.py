"""Which held-out sentences also occur in training. A model that has seen them proves nothing."""

from functools import partial

import numpy as np
import pyarrow as pa

from jobs.stage import Work
from nnlm.arrays.hashing import hash_spans
from nnlm.ids.sentences import Sentences, shard_files
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Repeats
from nnlm.store.tables import write_arrow


def build(work: Work, encoded: Built[Encoded]) -> Repeats:
    given = work.settings.input
    splits = {split: encoded.result.shards[split] for split in ("valid", "test")}
    repeats = np.zeros(0, np.uint64)
    # The user's own files are scored whole. Held-out text is capped, so the driver can hold it.
    if any(splits.values()) and not (given.valid or given.test):
        held_out = [_hashes(file) for split in splits for file in shard_files(encoded, split)]
        find = partial(_find, np.unique(np.concatenate(held_out)))
        repeats = np.concatenate(
            work.cluster.map(find, shard_files(encoded), step="finding repeats")
        )
    shares = {}
    for split, shards in splits.items():
        repeated_tokens = 0
        for shard in shards:
            repeated = np.isin(_hashes(encoded.folder / shard["file"]), repeats)
            write_arrow(pa.table({"repeated": repeated}), work.folder / shard["file"])
            lengths = np.diff(Sentences.read(encoded.folder / shard["file"]).offsets)
            repeated_tokens += int(lengths[repeated].sum())
        if shards:
            shares[split] = repeated_tokens / sum(shard["tokens"] for shard in shards)
    return Repeats(repeated_share=shares)


def _hashes(shard: Location) -> np.ndarray:
    sentences = Sentences.read(shard)
    return hash_spans(sentences.ids, sentences.offsets, 0)


def _find(held_out: np.ndarray, shard: Location) -> np.ndarray:
    return np.intersect1d(held_out, _hashes(shard))

"""Finding the texts that are near-copies of an earlier one, wherever in the corpus that lies.

One shuffle brings equal bands together, and takes each pair that they make to its later text. A
second fetches the earlier texts' sketches, once for each task that needs them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from jobs.spark.tasks import Blocks, by_destination
from jobs.stage import Work
from nnlm.corpus import minhash
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, part_name, read_arrow, write_arrow

MEMORY_PER_BAND = 200
_SKETCH = np.dtype([("id", np.int64), ("sketch", np.uint8, minhash.BINS)])

Sketches = tuple[np.ndarray, np.ndarray]
"""Some texts' places in the corpus, rising, and their sketches."""


def find_near_copies(
    work: Work,
    sketches_of: Callable[[int], Sketches],
    groups: int,
    texts: int,
    finish: Callable[[int, np.ndarray], Any],
) -> list[Any]:
    """For each group of texts, what `finish` makes of its number and a mask of its copies."""
    partitions = work.cluster.partitions(texts * minhash.BANDS * MEMORY_PER_BAND)
    steps = _Steps(work.scratch / "near", sketches_of, groups, partitions, finish)
    numbers, exchange = range(groups), work.cluster.exchange
    then = groups, steps.keep_pairs
    exchange(steps.scatter, numbers, steps.pair, partitions, step="pairing texts", then=then)
    then = groups, steps.compare
    return exchange(steps.ask, numbers, steps.answer, groups, step="comparing texts", then=then)


@dataclass(frozen=True)
class _Steps:
    """A text's id rises with its place in the corpus, and leaves its group as the remainder."""

    scratch: Location
    sketches_of: Callable[[int], Sketches]
    groups: int
    partitions: int
    finish: Callable[[int, np.ndarray], Any]

    def scatter(self, group: int) -> Blocks:
        places, sketches = self.sketches_of(group)
        own = np.empty(len(places), _SKETCH)
        own["id"], own["sketch"] = places * self.groups + group, sketches
        self._write(own, "sketches", group)
        rows = minhash.band_rows(own["id"].copy(), sketches)
        return by_destination(rows, rows["key"] % np.uint64(self.partitions))

    def pair(self, _: int, blocks: list[bytes]) -> Blocks:
        pairs = minhash.candidate_pairs(np.frombuffer(b"".join(blocks), minhash.BAND))
        return by_destination(pairs, pairs["later"] % self.groups)

    def keep_pairs(self, group: int, blocks: list[bytes]) -> None:
        self._write(np.frombuffer(b"".join(blocks), minhash.PAIR), "pairs", group)

    def ask(self, group: int) -> Blocks:
        wanted = np.unique(self._read(minhash.PAIR, "pairs", group)["earlier"])
        for owner, ids in by_destination(wanted, wanted % self.groups):
            yield owner, np.int64(group).tobytes() + ids

    def answer(self, group: int, blocks: list[bytes]) -> Blocks:
        own = self._read(_SKETCH, "sketches", group)
        ids = own["id"].copy()
        for request in (np.frombuffer(block, np.int64) for block in blocks):
            yield request[0], own[np.searchsorted(ids, request[1:])].tobytes()

    def compare(self, group: int, blocks: list[bytes]) -> Any:
        own = self._read(_SKETCH, "sketches", group)
        others = np.frombuffer(b"".join(blocks), _SKETCH)
        pairs, by_id = self._read(minhash.PAIR, "pairs", group).copy(), np.argsort(others["id"])
        pairs["later"] = np.searchsorted(own["id"], pairs["later"])
        pairs["earlier"] = by_id[np.searchsorted(others["id"][by_id], pairs["earlier"])]
        sketches = (each["sketch"].copy() for each in (own, others))
        return self.finish(group, minhash.find_copies(*sketches, pairs))

    def _write(self, rows: np.ndarray, kind: str, group: int) -> None:
        table = pa.table({"bytes": rows.view(np.uint8)})
        write_arrow(table, self.scratch / kind / part_name(group, "arrow"))

    def _read(self, row: np.dtype, kind: str, group: int) -> np.ndarray:
        return as_numpy(read_arrow(self.scratch / kind / part_name(group, "arrow"))[0]).view(row)

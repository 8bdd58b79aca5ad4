"""Opening a stored n-gram model, or an ARPA file, for queries."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from nnlm.arrays.hash_table import holds, slots_for
from nnlm.ngram.arpa_reading import ArpaReader
from nnlm.ngram.index import SLOT, NgramScorer, fill_index, ngram_keys
from nnlm.ngram.model_tables import ModelRows, model_parts
from nnlm.store.cache import cached_file
from nnlm.store.names import fingerprint
from nnlm.store.record import Built
from nnlm.store.results import NgramModel

INDEX_VERSION = 1


def open_scorer(model: Built[NgramModel]) -> NgramScorer:
    order = model.result.order
    parts = (ModelRows.read(model.folder, part, order) for part in model_parts(model))
    return _cached_scorer(model.digest, model.result.rows, lambda _: parts)


def open_arpa_scorer(reader: ArpaReader) -> NgramScorer:
    file, counts = reader.file, [len(reader.words), *reader.counts[1:]]
    if sum(counts) > file.text_bytes:  # No room is made for what a broken header promises.
        deque(ArpaReader(file).rows(), maxlen=0)
    return _cached_scorer(fingerprint([file.source, file.stamp]), counts, partial(_checked, reader))


def _cached_scorer(
    key: str, counts: list[int], parts: Callable[[np.ndarray], Iterable[ModelRows]]
) -> NgramScorer:
    """The first query on a machine builds the index, a part at a time. Later ones just map it.

    `parts` is given the slots of the longer n-grams, as they fill.
    """
    size, *longer = counts

    def write_index(path: Path) -> None:
        with path.open("wb") as file:  # Written out, or a full disk would show as a crash.
            total = size + slots_for(sum(longer))
            for start in range(0, total, 1 << 20):
                file.write(bytes(min(total - start, 1 << 20) * SLOT.itemsize))
        slots = np.asarray(np.memmap(path, SLOT, "r+"))
        fill_index(slots, size, parts(slots[size:]))

    slots = np.memmap(cached_file("ngram-index", f"{INDEX_VERSION}-{key}", write_index), SLOT, "r")
    return NgramScorer(np.asarray(slots), size, len(counts))


def _checked(reader: ArpaReader, slots: np.ndarray) -> Iterator[ModelRows]:
    yield reader.unigrams
    for rows, _ in reader.rows():
        keys = ngram_keys(rows.words)
        rising = np.sort(keys)
        is_repeated = holds(slots, keys) | np.isin(keys, rising[1:][rising[1:] == rising[:-1]])
        lacks_context = len(rows.words) > 2 and ~holds(slots, ngram_keys(rows.words[:-1]))
        for row in np.flatnonzero(is_repeated | lacks_context):
            ngram = [int(column[row]) for column in rows.words]
            raise reader.flaw(ngram, is_repeated=is_repeated[row])
        yield rows

"""Opening a stored n-gram model for queries."""

from pathlib import Path

import numpy as np

from nnlm.arrays.hash_table import slots_for
from nnlm.ngram.index import SLOT, NgramScorer, fill_index
from nnlm.ngram.model_tables import ModelRows, model_parts
from nnlm.store.cache import cached_file
from nnlm.store.record import Built
from nnlm.store.results import NgramModel

INDEX_VERSION = 1


def open_scorer(model: Built[NgramModel]) -> NgramScorer:
    """The first query on a machine builds the index, a file at a time. Later ones just map it."""
    (size, *longer), order = model.result.rows, model.result.order

    def write_index(path: Path) -> None:
        with path.open("wb") as file:  # Written out, or a full disk would show as a crash.
            total = size + slots_for(sum(longer))
            for start in range(0, total, 1 << 20):
                file.write(bytes(min(total - start, 1 << 20) * SLOT.itemsize))
        parts = (ModelRows.read(model.folder, part, order) for part in model_parts(model))
        fill_index(np.asarray(np.memmap(path, SLOT, "r+")), size, parts)

    key = f"{INDEX_VERSION}-{model.digest}"
    slots = np.memmap(cached_file("ngram-index", key, write_index), SLOT, "r")
    return NgramScorer(np.asarray(slots), size, order)

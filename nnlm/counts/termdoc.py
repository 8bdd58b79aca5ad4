"""How often each word occurs in each document."""

import numpy as np

from nnlm.arrays.compiled import kernel
from nnlm.counts.accumulator import Accumulator, add, drain, new_accumulator
from nnlm.ids.special import FIRST_WORD


def count_terms(
    doc_ids: np.ndarray, offsets: np.ndarray, words: np.ndarray, counts: np.ndarray, size: int
) -> dict[str, np.ndarray]:
    """Sum spans of counted words by the document of each span. Sorted by document, then word."""
    order = np.argsort(doc_ids, kind="stable")
    columns = _sum_spans(order, doc_ids, offsets, words, counts, new_accumulator(size))
    return dict(zip(("doc_id", "word", "count"), columns, strict=True))


@kernel
def _sum_spans(
    order: np.ndarray,
    doc_ids: np.ndarray,
    offsets: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    accumulator: Accumulator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = len(words) + 1
    docs, terms, sums = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room, np.int64)
    size = 0
    for turn, span in enumerate(order):
        for i in range(offsets[span], offsets[span + 1]):
            add(accumulator, words[i], counts[i])
        if turn + 1 == len(order) or doc_ids[order[turn + 1]] != doc_ids[span]:
            end = drain(accumulator, FIRST_WORD, terms, sums, size)
            docs[size:end], size = doc_ids[span], end
    return docs[:size], terms[:size], sums[:size]

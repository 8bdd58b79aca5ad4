"""Exact de-duplication: of equal documents or sentences, the first in reading order stays.

Equal means equal tokens, told by a 128-bit hash. Spark's shuffle brings equal hashes together, and
a second one takes the places of the repeats back to their parts.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jobs.stage import Work
from nnlm.corpus.manifest import PartInfo
from nnlm.corpus.parts import hash_sentences
from nnlm.hashing import hash_spans
from nnlm.spans import kept_lengths, offsets_of, spread
from nnlm.store.location import Location
from nnlm.store.tables import part_name

if TYPE_CHECKING:
    from pyspark import Broadcast

_ROW = np.dtype([("high", "u8"), ("low", "u8"), ("doc_id", "i8"), ("part", "i4"), ("index", "i4")])
TOKENS_PER_SENTENCE, SORT_COPIES = 10, 4


class Deduplicated(NamedTuple):
    parts: list[PartInfo]
    documents: int
    """How many records went, each a document."""
    sentences: int
    """How many sentences went, if they were what was compared."""


def deduplicate(work: Work, parts: list[PartInfo]) -> Deduplicated:
    by_sentence = work.settings.input.dedup == "sentences"
    root = work.folder.parent
    trained = [(number, part) for number, part in enumerate(parts) if part.split == "train"]
    rows = sum(part.tokens for _, part in trained) / TOKENS_PER_SENTENCE
    partitions = work.cluster.partitions(rows * _ROW.itemsize * SORT_COPIES)
    results = work.cluster.exchange(
        partial(_scatter_hashes, root, by_sentence, partitions),
        trained,
        _find_repeats,
        partitions,
        step="finding duplicates",
        then=(
            len(parts),
            partial(_remove_repeats, root, work.folder, by_sentence, work.cluster.share(parts)),
        ),
    )
    return Deduplicated(
        [part for part, _, _ in results],
        sum(documents for _, documents, _ in results),
        sum(sentences for _, _, sentences in results) if by_sentence else 0,
    )


def _scatter_hashes(
    root: Location, by_sentence: bool, partitions: int, numbered: tuple[int, PartInfo]
) -> Iterator[tuple[int, bytes]]:
    number, info = numbered
    part = info.read(root)
    hashes = [part.sentence_hashes, hash_sentences(part.words, part.ids, part.sentence_offsets, 1)]
    doc_ids = info.doc_ids()
    if by_sentence:
        doc_ids = spread(doc_ids, part.doc_offsets)
    else:
        hashes = [hash_spans(half, part.doc_offsets, 0) for half in hashes]
    columns = [*hashes, doc_ids, np.full(len(doc_ids), number), np.arange(len(doc_ids))]
    rows = np.rec.fromarrays(columns, dtype=_ROW)
    yield from _by_destination(rows, rows["high"] % np.uint64(partitions))


def _find_repeats(_: int, blocks: list[bytes]) -> Iterator[tuple[int, bytes]]:
    rows = np.frombuffer(b"".join(blocks), _ROW)
    rows = rows[np.lexsort((rows["doc_id"], rows["low"], rows["high"]))]
    repeats = rows[1:][(np.diff(rows["high"]) == 0) & (np.diff(rows["low"]) == 0)]
    return _by_destination(repeats["index"], repeats["part"])


def _by_destination(rows: np.ndarray, destinations: np.ndarray) -> Iterator[tuple[int, bytes]]:
    order = np.argsort(destinations, kind="stable")
    present, starts = np.unique(destinations[order], return_index=True)
    for destination, block in zip(present, np.split(rows[order], starts[1:]), strict=False):
        yield destination, block.tobytes()


def _remove_repeats(
    root: Location,
    folder: Location,
    by_sentence: bool,
    parts: "Broadcast[list[PartInfo]]",
    number: int,
    blocks: list[bytes],
) -> tuple[PartInfo, int, int]:
    info = parts.value[number]
    if not blocks:
        return info, 0, 0
    part = info.read(root)
    kept = np.ones(len(part.sentence_hashes if by_sentence else part.doc_lines), bool)
    kept[np.frombuffer(b"".join(blocks), np.int32)] = False
    kept = kept if by_sentence else spread(kept, part.doc_offsets)
    docs_kept = kept_lengths(kept, part.doc_offsets) > 0
    docs = kept_lengths(
        docs_kept, offsets_of(np.array([segment.docs for segment in info.segments]))
    )
    segments = [s._replace(docs=n) for s, n in zip(info.segments, docs.tolist(), strict=True)]
    smaller, name = part.keep(kept), f"deduplicated/{part_name(number, 'arrow')}"
    smaller.write(folder / name)
    rewritten = PartInfo.of(smaller, f"{folder.name}/{name}", segments)
    return rewritten, int((~docs_kept).sum()), int((~kept).sum())

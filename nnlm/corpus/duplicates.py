"""Duplicates: documents or sentences with equal tokens, told by a 128-bit hash."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import xxhash

from nnlm.arrays.compiled import kernel
from nnlm.arrays.hashing import combine
from nnlm.arrays.spans import kept_lengths, offsets_of, spread
from nnlm.arrays.strings import string_array, string_buffers
from nnlm.corpus import minhash
from nnlm.corpus.manifest import PartInfo, Segment
from nnlm.corpus.parts import Part, hash_sentences
from nnlm.text.characters import PADDING
from nnlm.text.utf8 import decode

# A document or sentence: its hash, its document, and its place in a part.
ROW = np.dtype([("high", "u8"), ("low", "u8"), ("doc_id", "i8"), ("part", "i4"), ("index", "i4")])
TEXT_HASH = np.dtype((np.uint64, 2))

NumberedPart = tuple[int, PartInfo, Part]


def sentence_rows(parts: Iterable[NumberedPart]) -> Iterator[np.ndarray]:
    for number, info, part in parts:
        yield as_rows(_sentence_hashes(part), spread(info.doc_ids(), part.doc_offsets), number)


def document_rows(parts: Iterable[NumberedPart]) -> Iterator[np.ndarray]:
    """Of one part, or of all the parts of one document, each of which gets a row."""
    hashes, places = None, []
    for number, info, part in parts:
        hashes = np.zeros((2, len(part.doc_lines)), np.uint64) if hashes is None else hashes
        _extend_hashes(hashes, _sentence_hashes(part), part.doc_offsets)
        places.append((info.doc_ids(), number))
    return (as_rows(np.asarray(hashes), doc_ids, number) for doc_ids, number in places)


def text_hashes(data: np.ndarray, offsets: np.ndarray) -> bytes:
    """A `TEXT_HASH` of each span of these bytes."""
    view, spans = memoryview(data.data), pairwise(offsets.tolist())
    return b"".join([xxhash.xxh3_128_digest(view[start:end]) for start, end in spans])


def document_sketches(parts: Iterator[Part], count: int) -> np.ndarray:
    """Of the documents of one part, or of the one document that `count` parts share."""
    if count == 1:
        part = next(parts)
        return minhash.sketch(_characters(part), len(part.doc_lines))
    minima, chars = np.full(minhash.BINS, minhash.UNFILLED), np.zeros(0, np.int32)
    for part in parts:
        chars = np.append(chars[1 - minhash.SHINGLE :], _characters(part)[: -PADDING - 1])
        if len(chars) >= minhash.SHINGLE:
            minhash.lower_minima(minima, chars)
    return minima.astype(np.uint8)[None]


def _characters(part: Part) -> np.ndarray:
    data, offsets = string_buffers(part.words.take(part.ids))
    documents = string_array(data, offsets[part.sentence_offsets[part.doc_offsets]])
    return decode(*string_buffers(documents))


def duplicate_rows(rows: np.ndarray, *, by_sentence: bool) -> np.ndarray:
    """All but the first of each kind. A document's sentences must be given in their order."""
    rows = rows[np.lexsort((rows["doc_id"], rows["low"], rows["high"]))]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (np.diff(rows["high"]) != 0) | (np.diff(rows["low"]) != 0)
    if by_sentence:
        return rows[~is_first]
    return rows[rows["doc_id"] != rows["doc_id"][is_first][np.cumsum(is_first) - 1]]


def without_duplicates(
    part: Part, segments: list[Segment], indices: np.ndarray, *, by_sentence: bool
) -> tuple[Part, list[Segment]]:
    kept = np.ones(len(part.sentence_hashes if by_sentence else part.doc_lines), bool)
    kept[indices] = False
    kept = kept if by_sentence else spread(kept, part.doc_offsets)
    segment_offsets = offsets_of(np.array([segment.docs for segment in segments]))
    docs_left = kept_lengths(kept_lengths(kept, part.doc_offsets) > 0, segment_offsets).tolist()
    return part.keep(kept), [
        segment._replace(docs=docs, records=segment.records * docs // segment.docs)
        for segment, docs in zip(segments, docs_left, strict=True)
    ]


def _sentence_hashes(part: Part) -> np.ndarray:
    other_half = hash_sentences(part.words, part.ids, part.sentence_offsets, 1)
    return np.stack([part.sentence_hashes, other_half])


@kernel
def _extend_hashes(hashes: np.ndarray, sentences: np.ndarray, doc_offsets: np.ndarray) -> None:
    for half in range(2):
        for doc in range(len(doc_offsets) - 1):
            for sentence in sentences[half, doc_offsets[doc] : doc_offsets[doc + 1]]:
                hashes[half, doc] = combine(hashes[half, doc], sentence)


def as_rows(
    hashes: np.ndarray, doc_ids: np.ndarray, part: int, indices: np.ndarray | None = None
) -> np.ndarray:
    indices = np.arange(len(doc_ids)) if indices is None else indices
    columns = [*hashes, doc_ids, np.full(len(doc_ids), part), indices]
    return np.rec.fromarrays(columns, dtype=ROW)

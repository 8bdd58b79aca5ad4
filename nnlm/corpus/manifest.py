"""The list of a corpus's parts, which places each part's documents in the whole."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nnlm.arrays.spans import offsets_of
from nnlm.corpus.parts import Part
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Tokenized

MANIFEST_NAME = "manifest.json"
UNJOINED = "unjoined"
"""The folder that lists the parts as they were before learned words were joined."""


class Segment(NamedTuple):
    """The consecutive documents of a part that come from one input split."""

    source: str
    split_start: int
    docs: int
    is_one_document: bool
    lines_before: int = 0
    first_doc_id: int = 0
    records: int = 0
    """How many records were kept. Where the file is one document, those are its lines."""
    archive: str = ""
    """The listed file that holds the source, if another does. Its members keep their own order."""

    @property
    def listed_file(self) -> str:
        return self.archive or self.source


@dataclass(frozen=True)
class PartInfo:
    path: str
    """From the folder that holds the `tokenize` stage's builds and shelf."""
    segments: list[Segment]
    tokens: int
    digest: str
    last_passage_hash: int | None
    first_sentence_hash: int = 0
    split: str = "train"
    """As the user gave the files. Held-out text comes out of `train` later."""
    shares_document: bool = False
    """Its one document lies in other parts too."""
    open_passage_hash: int | None = None
    """If that document began in an earlier part, the hash of the passage that goes on here."""

    @classmethod
    def of(cls, part: Part, path: str, segments: list[Segment]) -> Self:
        content = (part.sentence_hashes, part.doc_offsets, part.doc_lines)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in content)).hexdigest()[:16]
        segments = [segment for segment in segments if segment.docs]
        first_hash = int(part.sentence_hashes[:1].sum())
        last_opener = next(map(int, part.sentence_hashes[part.opens_passage()][-1:]), None)
        return cls(path, segments, len(part.ids), digest, last_opener, first_hash)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        info = cls(**fields)
        return replace(info, segments=[Segment(*segment) for segment in info.segments])

    def read(self, root: Location) -> Part:
        return Part.read(root / self.path)

    def per_document(self, per_segment: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.repeat(per_segment, [segment.docs for segment in self.segments])

    def doc_ids(self) -> np.ndarray:
        starts = offsets_of(np.array([segment.docs for segment in self.segments]))
        first_ids = np.array([segment.first_doc_id for segment in self.segments])
        return np.arange(starts[-1]) + self.per_document(first_ids - starts[:-1])


def place_parts(parts: list[PartInfo]) -> tuple[list[PartInfo], int]:
    """The parts in reading order with their documents numbered, and how many of those there are.

    The parts of one file must be given in their order.
    """
    parts = [
        replace(part, segments=list(part.segments), shares_document=False, open_passage_hash=None)
        for part in parts
        if part.tokens
    ]
    parts.sort(key=lambda part: (part.split, part.segments[0].listed_file))
    places = sorted(
        (segment.listed_file, part.split, number, index)
        for number, part in enumerate(parts)
        for index, segment in enumerate(part.segments)
    )
    documents, previous = 0, None
    for _, split, number, index in places:
        part, segment = parts[number], parts[number].segments[index]
        if segment.is_one_document and previous == (segment.source, split):
            documents -= 1
            before = parts[number - 1] = replace(parts[number - 1], shares_document=True)
            known = (before.last_passage_hash, before.open_passage_hash, before.first_sentence_hash)
            open_hash = next(value for value in known if value is not None)
            parts[number] = replace(part, shares_document=True, open_passage_hash=open_hash)
        part.segments[index] = segment._replace(first_doc_id=documents)
        documents, previous = documents + segment.docs, (segment.source, split)
    return parts, documents


def write_manifest(parts: list[PartInfo], folder: Location) -> None:
    # Not indented: it has a row for each file, and only compact JSON is written at C's speed.
    (folder / MANIFEST_NAME).write_bytes(json.dumps(list(map(vars, parts))).encode())


def read_manifest(tokenized: Built[Tokenized]) -> list[PartInfo]:
    return [PartInfo.from_json(part) for part in (tokenized.folder / MANIFEST_NAME).read_json()]

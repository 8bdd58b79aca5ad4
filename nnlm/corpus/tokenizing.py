"""One task's way from files to parts: read and decode the records, tokenize them, write.

A file that cannot be split, such as a large `.gz` or an archive, is read by one task, which spills
its records. A second round of tasks tokenizes the spills, so the slow step still has every core.
"""

from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.spans import kept_lengths, offsets_of, spread
from nnlm.corpus.archives import files_in
from nnlm.corpus.manifest import PartInfo, Segment
from nnlm.corpus.parts import Part, hash_sentences
from nnlm.corpus.reader import read_split
from nnlm.corpus.records import CUT_ARCHIVE, NotText, Reading, Records, Reject, UnreadableFile
from nnlm.corpus.splits import InputSplit
from nnlm.corpus.tally import EMPTY, Tally
from nnlm.ids.special import MAX_TOKEN_BYTES
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow
from nnlm.text.rules import TextRules
from nnlm.text.tokenizer import tokenizer_for
from nnlm.text.tokens import Tokens

# A range of bytes is tokenized where it is read, though as UTF-8 it may be this much larger.
GROWTH = 2
REJECTS_PER_FILE = 100_000
_TOO_LONG = f"a token of over {MAX_TOKEN_BYTES} bytes; is text.tokenizer the right one?"


class TaskConfig(NamedTuple):
    reading: Reading
    rules: TextRules
    root: Location
    """The folder from which all paths are given."""
    scratch: Location
    split_bytes: int


class Spill(NamedTuple):
    segments: list[Segment]
    """`records` tells how many rows each has."""
    file: Location
    prefix: str


@dataclass
class TaskResult:
    parts: list[PartInfo] = field(default_factory=list)
    spills: list[Spill] = field(default_factory=list)
    reject_paths: list[str] = field(default_factory=list)
    line_counts: list[tuple[int, int]] = field(default_factory=list)
    """The start and number of lines of each split of a file that has several."""
    tally: Tally = field(default_factory=Tally)


class _Chunk(NamedTuple):
    """Consecutive records of one input split."""

    segment: Segment
    texts: list[pa.Array]
    lines: np.ndarray


def tokenize_splits(config: TaskConfig, work: tuple[str, list[InputSplit]]) -> TaskResult:
    prefix, splits = work
    task = _Task(config, prefix)
    for split in splits:
        task.read(split)
    return task.finish()


def tokenize_spill(config: TaskConfig, spill: Spill) -> TaskResult:
    table, task = read_arrow(spill.file), _Task(config, spill.prefix)
    starts = offsets_of(np.array([segment.records for segment in spill.segments]))
    for segment, start in zip(spill.segments, starts, strict=False):
        rows = table.slice(start, segment.records)
        task.chunks.append(_Chunk(segment, rows["text"].chunks, as_numpy(rows["line"])))
    return task.finish()


class _Task:
    def __init__(self, config: TaskConfig, prefix: str) -> None:
        self.config, self.result = config, TaskResult()
        self.chunks: list[_Chunk] = []
        self._chunk_bytes = 0
        self._rejects: list[dict[str, object]] = []
        # In order, so that paths sort as the text was read.
        self._names = (f"{prefix}-{number:06}" for number in count())

    def read(self, split: InputSplit) -> None:
        listed = split.file.source
        try:
            for each in files_in(split, self.result.tally.skipped):
                archive = listed if each.member else ""
                self._read_file(
                    each, Segment(each.file.source, each.start, 0, False, archive=archive)
                )
                if self._chunk_bytes > self.config.split_bytes:
                    self._spill() if archive else self._tokenize()
        except EOFError:
            self._set_aside(Segment(listed, 0, 0, False), CUT_ARCHIVE)

    def _read_file(self, split: InputSplit, segment: Segment) -> None:
        spills: list[Spill] = []
        try:
            last_line = self._take_in(split, segment, spills)
            self.result.spills += spills
        except NotText:
            self.result.tally.skipped[segment.source], last_line = "not text", 0
        except UnreadableFile as error:
            self._set_aside(segment, error.reject)
            last_line = error.reject.records
        if split.end is not None:
            self.result.line_counts.append((split.start, last_line))

    def _take_in(self, split: InputSplit, segment: Segment, spills: list[Spill]) -> int:
        """Keep the split's records as a chunk, or spill them all. Returns its last line."""
        held: list[Records] = []
        held_bytes = last_line = 0
        most_bytes = self.config.split_bytes * (1 if split.end is None else GROWTH)
        for batch in self.result.tally.watch(split, read_split(split, self.config.reading)):
            if held_bytes > most_bytes:
                self._tokenize()  # No part may hold files from both sides of this one.
                spills.append(self._written_out([_chunk(segment, held)]))
                held, held_bytes = [], 0
            held.append(batch)
            held_bytes, last_line = held_bytes + batch.texts.nbytes, batch.last_line
            for reject in batch.rejects:
                self._set_aside(segment, reject)
        if spills:
            spills.append(self._written_out([_chunk(segment, held)]))
        elif held:
            self.chunks.append(_chunk(segment, held))
            self._chunk_bytes += held_bytes
        return last_line

    def finish(self) -> TaskResult:
        self._tokenize()
        self._write_rejects()
        return self.result

    def _spill(self) -> None:
        self.result.spills.append(self._written_out(self.chunks))
        self.chunks, self._chunk_bytes = [], 0

    def _written_out(self, chunks: list[_Chunk]) -> Spill:
        prefix, lines = next(self._names), np.concatenate([chunk.lines for chunk in chunks])
        texts = pa.concat_arrays([text for chunk in chunks for text in chunk.texts])
        file = self.config.scratch / f"{prefix}.arrow"
        write_arrow(pa.table({"text": texts, "line": lines}), file)
        return Spill([c.segment._replace(records=len(c.lines)) for c in chunks], file, prefix)

    def _tokenize(self) -> None:
        if not any(len(chunk.lines) for chunk in self.chunks):
            return
        chunks, self.chunks, self._chunk_bytes = self.chunks, [], 0
        # As one array, or each small file would pay for a round of kernel calls of its own.
        texts = pa.concat_arrays([text for chunk in chunks for text in chunk.texts])
        lines = np.concatenate([chunk.lines for chunk in chunks])
        chunk_of = np.repeat(np.arange(len(chunks)), [len(chunk.lines) for chunk in chunks])
        tokens, stopwords = tokenizer_for(self.config.rules).encode(texts)
        tokens, overlong = _without_overlong(tokens)
        for record in overlong:
            reject = Reject(int(lines[record]), "token too long", _TOO_LONG)
            self._set_aside(chunks[chunk_of[record]].segment, reject)
        part, segments = _as_part(tokens, lines, chunk_of, [chunk.segment for chunk in chunks])
        kept = sum(segment.records for segment in segments)
        self.result.tally.add(Tally(kept=kept, stopwords=stopwords))
        self.result.tally.dropped[EMPTY] += len(lines) - kept - len(overlong)
        path = f"{next(self._names)}-part.arrow"
        part.write(self.config.root / path)
        self.result.parts.append(PartInfo.of(part, path, segments))

    def _set_aside(self, segment: Segment, reject: Reject) -> None:
        self.result.tally.set_aside(segment.source, reject)
        where = {"source": segment.source, "split_start": segment.split_start}
        self._rejects.append(where | reject._asdict())
        if len(self._rejects) == REJECTS_PER_FILE:
            self._write_rejects()

    def _write_rejects(self) -> None:
        if self._rejects:
            path = f"{next(self._names)}-rejects.arrow"
            write_arrow(pa.Table.from_pylist(self._rejects), self.config.root / path)
            self.result.reject_paths.append(path)
            self._rejects = []


def _chunk(segment: Segment, batches: list[Records]) -> _Chunk:
    lines = np.concatenate([batch.lines for batch in batches])
    segment = segment._replace(is_one_document=batches[0].is_one_document)
    return _Chunk(segment, [batch.texts for batch in batches], lines)


def _as_part(
    tokens: Tokens, lines: np.ndarray, segment_of: np.ndarray, segments: list[Segment]
) -> tuple[Part, list[Segment]]:
    """Given each record's line and segment. Also returns the segments with their counts."""
    kept = np.flatnonzero(np.diff(tokens.record_offsets))
    is_one_document = np.array([segment.is_one_document for segment in segments])[segment_of[kept]]
    firsts = kept[~is_one_document | (np.diff(segment_of[kept], prepend=-1) != 0)]
    docs = np.bincount(segment_of[firsts], minlength=len(segments)).tolist()
    records = np.bincount(segment_of[kept], minlength=len(segments)).tolist()
    words, ids = tokens.values.dictionary, as_numpy(tokens.values.indices)
    part = Part(
        words=words,
        ids=ids,
        sentence_offsets=tokens.sentence_offsets,
        sentence_hashes=hash_sentences(words, ids, tokens.sentence_offsets, 0),
        doc_offsets=tokens.record_offsets[np.append(firsts, len(lines))],
        doc_lines=lines[firsts],
    )
    return part, [s._replace(docs=docs[at], records=records[at]) for at, s in enumerate(segments)]


def _without_overlong(tokens: Tokens) -> tuple[Tokens, np.ndarray]:
    """Empty the records that hold a token past the limit, and say which they are."""
    is_long = as_numpy(pc.binary_length(tokens.values.dictionary)) > MAX_TOKEN_BYTES
    if not is_long.any():
        return tokens, np.zeros(0, np.int64)
    offsets = tokens.record_token_offsets
    spoiled = kept_lengths(is_long[as_numpy(tokens.values.indices)], offsets) > 0
    return tokens.keep(spread(~spoiled, offsets)), np.flatnonzero(spoiled)

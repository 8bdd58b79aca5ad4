"""One task's way from files to parts: read and decode the records, tokenize them, write.

A file that cannot be split, such as a large `.gz`, is read by one task, which spills its records.
A second round of tasks tokenizes the spills, so the slow step still has every core.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.spans import kept_lengths, spread
from nnlm.corpus.manifest import PartInfo, Segment
from nnlm.corpus.parts import Part, hash_sentences
from nnlm.corpus.reader import is_one_document, read_split
from nnlm.corpus.records import NotText, Reading, Records, Reject, UnreadableFile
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
    segment: Segment
    file: Location
    prefix: str


@dataclass
class TaskResult:
    parts: list[PartInfo] = field(default_factory=list)
    spills: list[Spill] = field(default_factory=list)
    reject_paths: list[str] = field(default_factory=list)
    line_counts: list[tuple[str, int, int]] = field(default_factory=list)
    """The source, start and number of lines of each input split."""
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
    task.chunks.append(_Chunk(spill.segment, table["text"].chunks, as_numpy(table["line"])))
    return task.finish()


class _Task:
    def __init__(self, config: TaskConfig, prefix: str) -> None:
        self.config, self.prefix = config, prefix
        self.result = TaskResult()
        self.chunks: list[_Chunk] = []
        self._chunk_bytes = 0
        self._rejects: list[dict[str, object]] = []

    def read(self, split: InputSplit) -> None:
        file = split.file
        segment = Segment(file.source, split.start, 0, is_one_document(file, self.config.reading))
        spills_before, last_line = len(self.result.spills), 0
        try:
            last_line = self._take_in(split, segment)
        except NotText:
            self.result.tally.binary_files.add(file.source)
            del self.result.spills[spills_before:]
        except UnreadableFile as error:
            self._set_aside(segment, error.reject)
            del self.result.spills[spills_before:]
            last_line = error.reject.records
        self.result.line_counts.append((file.source, split.start, last_line))
        if self._chunk_bytes > self.config.split_bytes:
            self._tokenize()

    def _take_in(self, split: InputSplit, segment: Segment) -> int:
        """Keep the split's records as a chunk, or spill them all. Returns its last line."""
        held: list[Records] = []
        held_bytes = last_line = 0
        most_bytes = self.config.split_bytes * (1 if split.end is None else GROWTH)
        has_spilled = False
        for batch in read_split(split, self.config.reading):
            if held_bytes > most_bytes:
                self._spill(_chunk(segment, held))
                held, held_bytes, has_spilled = [], 0, True
            held.append(batch)
            held_bytes, last_line = held_bytes + batch.texts.nbytes, batch.last_line
            self.result.tally.fields |= batch.fields
            for reject in batch.rejects:
                self._set_aside(segment, reject)
        if has_spilled:
            self._spill(_chunk(segment, held))
        elif held:
            self.chunks.append(_chunk(segment, held))
            self._chunk_bytes += held_bytes
        return last_line

    def finish(self) -> TaskResult:
        self._tokenize()
        self._write_rejects()
        return self.result

    def _spill(self, chunk: _Chunk) -> None:
        self._tokenize()  # A part with files from both sides of this one would lose the order.
        prefix = f"{self.prefix}-s{len(self.result.spills)}"
        file = self.config.scratch / f"{prefix}.arrow"
        write_arrow(pa.table({"text": pa.chunked_array(chunk.texts), "line": chunk.lines}), file)
        self.result.spills.append(Spill(chunk.segment, file, prefix))

    def _tokenize(self) -> None:
        if not self.chunks:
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
        path = f"{self.prefix}-part{len(self.result.parts)}.arrow"
        part.write(self.config.root / path)
        self.result.parts.append(PartInfo.of(part, path, segments))

    def _set_aside(self, segment: Segment, reject: Reject) -> None:
        self.result.tally.dropped[reject.reason] += reject.records
        where = {"source": segment.source, "piece_start": segment.split_start}
        self._rejects.append(where | reject._asdict())
        if len(self._rejects) == REJECTS_PER_FILE:
            self._write_rejects()

    def _write_rejects(self) -> None:
        if self._rejects:
            path = f"{self.prefix}-rejects{len(self.result.reject_paths)}.arrow"
            write_arrow(pa.Table.from_pylist(self._rejects), self.config.root / path)
            self.result.reject_paths.append(path)
            self._rejects = []


def _chunk(segment: Segment, batches: list[Records]) -> _Chunk:
    lines = np.concatenate([batch.lines for batch in batches])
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

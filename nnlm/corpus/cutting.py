"""From the records of one or more files to a part."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlm.arrays.spans import kept_lengths, offsets_of, spread
from nnlm.corpus.manifest import Segment
from nnlm.corpus.parts import Part, hash_sentences
from nnlm.corpus.records import Reject
from nnlm.corpus.tally import EMPTY, Tally
from nnlm.ids.special import MAX_TOKEN_BYTES
from nnlm.store.tables import as_numpy
from nnlm.text.tokenizer import Tokenizer
from nnlm.text.tokens import Tokens

_TOO_LONG = f"a token of over {MAX_TOKEN_BYTES} bytes; is text.tokenizer the right one?"


class Chunk(NamedTuple):
    """Consecutive records from one piece of one file."""

    segment: Segment
    texts: list[pa.Array]
    lines: np.ndarray


class Cut(NamedTuple):
    part: Part
    segments: list[Segment]
    tally: Tally
    rejects: list[tuple[Segment, Reject]]
    """Not yet in the tally."""


def cut_chunks(chunks: list[Chunk], tokenizer: Tokenizer) -> Cut:
    # As one array, or each small file would pay for a round of kernel calls of its own.
    texts = pa.concat_arrays([text for chunk in chunks for text in chunk.texts])
    lines = np.concatenate([chunk.lines for chunk in chunks])
    chunk_offsets = offsets_of(np.array([len(chunk.lines) for chunk in chunks]))
    chunk_of = spread(np.arange(len(chunks)), chunk_offsets)

    tokens, stopwords = tokenizer.encode(texts)
    tokens, overlong = _without_overlong(tokens)
    rejects = [
        (chunks[chunk_of[record]].segment, Reject(int(lines[record]), "token too long", _TOO_LONG))
        for record in overlong
    ]
    kept = np.flatnonzero(np.diff(tokens.record_offsets))
    tally = Tally(kept=len(kept), stopwords=stopwords)
    tally.dropped[EMPTY] = len(lines) - len(kept) - len(rejects)

    is_one_document = np.array([chunk.segment.is_one_document for chunk in chunks])[chunk_of[kept]]
    firsts = kept[~is_one_document | (np.diff(chunk_of[kept], prepend=-1) != 0)]
    docs = np.bincount(chunk_of[firsts], minlength=len(chunks)).tolist()
    records = np.bincount(chunk_of[kept], minlength=len(chunks)).tolist()
    words, ids = tokens.values.dictionary, as_numpy(tokens.values.indices)
    part = Part(
        words=words,
        ids=ids,
        sentence_offsets=tokens.sentence_offsets,
        sentence_hashes=hash_sentences(words, ids, tokens.sentence_offsets, 0),
        doc_offsets=tokens.record_offsets[np.append(firsts, len(lines))],
        doc_lines=lines[firsts],
    )
    segments = [
        chunk.segment._replace(docs=docs[at], records=records[at])
        for at, chunk in enumerate(chunks)
    ]
    return Cut(part, segments, tally, rejects)


def _without_overlong(tokens: Tokens) -> tuple[Tokens, np.ndarray]:
    """Empty the records that hold a token past the limit, and say which they are."""
    is_long = as_numpy(pc.binary_length(tokens.values.dictionary)) > MAX_TOKEN_BYTES
    if not is_long.any():
        return tokens, np.zeros(0, np.int64)
    offsets = tokens.record_token_offsets
    spoiled = kept_lengths(is_long[as_numpy(tokens.values.indices)], offsets) > 0
    return tokens.keep(spread(~spoiled, offsets)), np.flatnonzero(spoiled)

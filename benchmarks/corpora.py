"""Corpora of any size made from one real one, with new n-grams and new words in each copy."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import nnlm
from nnlm.corpus.files import list_files
from nnlm.corpus.reader import read_split
from nnlm.corpus.records import Reading
from nnlm.corpus.splits import InputSplit
from nnlm.store.location import Location

SWAPPED_SHARE = 0.15
RARE_COUNT, RENAMED_SHARE = 2, 0.5
AS_IT_STANDS = Reading(format="text", columns="all", unwrap=False, markup="keep")


def read_batches(corpus: Path) -> Iterator[pa.Array]:
    (file,) = list_files([str(corpus)]).files
    return (batch.texts for batch in read_split(InputSplit(file), AS_IT_STANDS))


def read_texts(corpus: Path) -> pa.ChunkedArray:
    return pa.chunked_array(read_batches(corpus))


def sized(corpus: Path, size: int, folder: Path, *, spaced: bool) -> Path:
    """About `size` bytes in whole lines: the corpus's start, or as many copies as that takes."""
    file = folder / f"{corpus.name.partition('.')[0]}-{size}B.{'tok' if spaced else 'txt'}"
    if not file.exists():
        is_as_it_stands = not spaced and size < read_texts(corpus).nbytes
        blocks = (
            ("".join(batch.to_pylist()).encode() for batch in read_batches(corpus))
            if is_as_it_stands
            else _copies(corpus, spaced=spaced)
        )
        with Location.parse(file).create() as sink:
            for block in blocks:
                end = block.find(b"\n", size - sink.tell()) + 1
                sink.write(block[: end or None])
                if sink.tell() >= size:
                    break
    return file


def enlarged(corpus: Path, copies: int, folder: Path, *, spaced: bool = True) -> Path:
    file = folder / f"{corpus.name.partition('.')[0]}-{copies}x.{'tok' if spaced else 'txt'}"
    if not file.exists():
        with Location.parse(file).create() as sink:
            sink.writelines(islice(_copies(corpus, spaced=spaced), copies))
    return file


def _copies(corpus: Path, *, spaced: bool) -> Iterator[bytes]:
    """A sentence on each line, as tokens or as raw text. The first copy is the corpus itself.

    In each further one, 15% of the tokens become a word of about the same frequency, and half of
    the rarest words get a new spelling. The draws are seeded.
    """
    tokens, _ = nnlm.Tokenizer().encode(read_texts(corpus))
    words, ids = tokens.values.dictionary, tokens.values.indices.to_numpy()
    counts = np.bincount(ids, minlength=len(words))
    by_rank = np.argsort(-counts, kind="stable")
    words, counts, ids = words.take(by_rank), counts[by_rank], np.argsort(by_rank)[ids]
    for copy in count():
        spelled, drawn = _varied(words, counts, ids, copy) if copy else (words, ids)
        if not spaced:  # Raw Chinese has spaces only beside Latin words.
            spelled = pc.replace_substring_regex(spelled, r"([!-~])$", r"\1 ")
        sentences = pa.LargeListArray.from_arrays(tokens.sentence_offsets, spelled.take(drawn))
        lines = pc.binary_join(sentences, pa.scalar(" " * spaced, pa.large_string()))
        yield "\n".join([*lines.to_pylist(), ""]).encode()


def _varied(
    words: pa.Array, counts: np.ndarray, ids: np.ndarray, seed: int
) -> tuple[pa.Array, np.ndarray]:
    random = np.random.default_rng(seed)
    ids, swapped = ids.copy(), np.flatnonzero(random.random(len(ids)) < SWAPPED_SHARE)
    ranks = (ids[swapped] + 10) * np.exp(random.normal(0, 0.5, len(swapped))) - 10
    ids[swapped] = np.abs(ranks).astype(np.int64) % len(words)
    renamed = (counts <= RARE_COUNT) & (random.random(len(words)) < RENAMED_SHARE)
    suffix, nothing = (pa.scalar(text, words.type) for text in (chr(ord("甲") + seed), ""))
    return pc.if_else(renamed, pc.binary_join_element_wise(words, suffix, nothing), words), ids

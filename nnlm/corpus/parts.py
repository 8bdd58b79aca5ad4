"""A part is some megabytes of tokenized text, with ids that are local to it.

Parts depend on their own files alone, so they stay good when the rest of the corpus changes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from nnlm.arrays.hashing import hash_spans, hash_words
from nnlm.arrays.spans import kept_lengths, offsets_of, spread
from nnlm.ids.sentences import Sentences
from nnlm.store.location import Location
from nnlm.store.tables import as_numpy, read_arrow, write_arrow

PASSAGE_SENTENCES = 16


def hash_sentences(words: pa.Array, ids: np.ndarray, offsets: np.ndarray, seed: int) -> np.ndarray:
    return hash_spans(hash_words(words, seed)[ids], offsets, seed)


@dataclass(frozen=True)
class Part:
    words: pa.Array
    ids: np.ndarray
    """Each token, as an index into `words`."""
    sentence_offsets: np.ndarray
    sentence_hashes: np.ndarray
    doc_offsets: np.ndarray
    """Where each document starts among the sentences. None is empty."""
    doc_lines: np.ndarray
    """The line on which each document starts, within its input split."""
    splits: np.ndarray | None = None
    """Of each sentence, if they were drawn before learned words changed its tokens."""

    def write(self, file: Location) -> None:
        arrays = {name: pa.array(v) for name, v in vars(self).items() if v is not None}
        row = {k: pa.LargeListArray.from_arrays([0, len(v)], v) for k, v in arrays.items()}
        write_arrow(pa.table(row), file)

    @classmethod
    def read(cls, file: Location) -> Self:
        words, *numbers = (column.chunk(0).values for column in read_arrow(file).columns)
        return cls(words, *map(as_numpy, numbers))

    def opens_passage(self) -> np.ndarray:
        return self.sentence_hashes % PASSAGE_SENTENCES == 0

    def keep(self, sentences: np.ndarray) -> Self:
        """Only the sentences where the mask is true, and the documents that still have one."""
        if sentences.all():
            return self
        doc_lengths = kept_lengths(sentences, self.doc_offsets)
        return replace(
            self,
            ids=self.ids[spread(sentences, self.sentence_offsets)],
            sentence_offsets=offsets_of(np.diff(self.sentence_offsets)[sentences]),
            sentence_hashes=self.sentence_hashes[sentences],
            doc_offsets=offsets_of(doc_lengths[doc_lengths > 0]),
            doc_lines=self.doc_lines[doc_lengths > 0],
            splits=None if self.splits is None else self.splits[sentences],
        )

    def as_sentences(
        self, word_ids: np.ndarray, doc_ids: np.ndarray, kept: np.ndarray
    ) -> Sentences:
        """The kept sentences in a vocabulary's ids, given those of `words` and of the documents."""
        opens = np.diff(kept, prepend=True) & kept
        opens[self.doc_offsets[:-1]] = True
        part = self.keep(kept)
        doc_ids = spread(doc_ids, self.doc_offsets)[kept]
        return Sentences(word_ids[part.ids], part.sentence_offsets, doc_ids, opens[kept])

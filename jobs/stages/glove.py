"""`vocab.txt` and `cooccurrence.bin`, as GloVe's `shuffle` and `glove` read them."""

import numpy as np

from jobs.joined_file import Share, write_joined
from jobs.stage import Work
from nnlm.ids.special import FIRST_WORD
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Cooccurrences, Vocab
from nnlm.store.tables import as_numpy, part_name, read_parquet

# GloVe numbers its words from 1, and has no special tokens.
RECORD = np.dtype([("word1", "<i4"), ("word2", "<i4"), ("value", "<f8")])
ID_SHIFT = FIRST_WORD - 1


def build(work: Work, matrix: Built[Cooccurrences], vocab: Built[Vocab]) -> None:
    vocabulary = Vocabulary.read(vocab.folder)
    words = list(zip(vocabulary.tokens.to_pylist(), vocabulary.counts.tolist(), strict=True))
    lines = "".join(f"{token} {count}\n" for token, count in words[FIRST_WORD:])
    (work.folder / "vocab.txt").write_bytes(lines.encode())
    shares = [
        Share(matrix.folder / part_name(task), rows * RECORD.itemsize)
        for task, rows in enumerate(matrix.result.rows_by_file)
    ]
    write_joined(work, "cooccurrence.bin", shares, _render)


def _render(file: Location) -> list[np.ndarray]:
    rows, columns, weights = map(as_numpy, read_parquet(file).columns)
    return [
        np.rec.fromarrays([rows - ID_SHIFT, columns - ID_SHIFT, weights], RECORD).view(np.uint8)
    ]

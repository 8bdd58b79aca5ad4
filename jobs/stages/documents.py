"""The table of documents: where each came from, and its split."""

from collections import Counter
from functools import partial

import numpy as np
import pyarrow as pa

from jobs.stage import Work
from jobs.tokenizing.corpus import PartGroup
from nnlm.corpus.holdout import SPLITS, TRAIN
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Result, Tokenized
from nnlm.store.tables import part_name, write_parquet


class Documents(Result, stage="documents"):
    splits: dict[str, int]


def build(work: Work, corpus: Built[Tokenized]) -> Documents:
    write, groups = partial(_write_documents, work.folder), PartGroup.all(work, corpus)
    counts = sum(work.cluster.map(write, groups, step="listing documents"), Counter())
    return Documents(splits={split: counts[split] for split in SPLITS})


def _write_documents(folder: Location, group: PartGroup) -> Counter[str]:
    tables, counts = [], Counter[str]()
    for info, part, splits in group.read():
        if info.open_passage_hash is not None:  # An earlier part lists this document.
            continue
        # A long document that lends passages to valid or test is still one of train.
        doc_splits = np.minimum.reduceat(splits, part.doc_offsets[:-1])
        if info.shares_document and info.split == "train":
            doc_splits[:] = TRAIN
        sources = pa.array([segment.source for segment in info.segments])
        columns = {
            "doc_id": info.doc_ids(),
            "source": sources.take(info.per_document(range(len(sources)))),
            "line": part.doc_lines + info.per_document([s.lines_before for s in info.segments]),
            "split": pa.array(SPLITS).take(doc_splits),
        }
        tables.append(pa.table(columns))
        counts.update(dict(zip(SPLITS, np.bincount(doc_splits).tolist(), strict=False)))
    if tables:
        write_parquet(pa.concat_tables(tables), folder / part_name(group.number))
    return counts

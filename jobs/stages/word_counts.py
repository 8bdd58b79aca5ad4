"""Every word of the whole corpus with its counts, however rare it is."""

from functools import partial

import pyarrow as pa

from jobs.stage import Work
from jobs.stages.vocab import MEMORY_PER_TOKEN, gather_counts, scatter_counts
from jobs.tokenizing.corpus import PartGroup
from nnlm.counts.words import commonest
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Tokenized, WordCounts
from nnlm.store.tables import part_name, write_parquet

STORED = pa.schema({"token": "string", "count": "int64", "doc_count": "int64"})


def build(work: Work, corpus: Built[Tokenized]) -> WordCounts:
    groups = [group.as_all_train() for group in PartGroup.all(work, corpus)]
    partitions = work.cluster.partitions(corpus.result.tokens * MEMORY_PER_TOKEN)
    scatter, write = partial(scatter_counts, partitions), partial(_write, work.folder)
    totals = work.cluster.exchange(scatter, groups, write, partitions, step="counting words")
    rows, sentences = zip(*totals, strict=True)
    return WordCounts(rows_by_file=list(rows), sentences=sum(sentences))


def _write(folder: Location, task: int, blocks: list[bytes]) -> tuple[int, int]:
    totals = gather_counts(partial(commonest, min_count=1, max_size=0), task, blocks)
    write_parquet(totals.chosen.cast(STORED), folder / part_name(task), use_dictionary=False)
    return len(totals.chosen), sum(mark["count"] for mark in totals.marks)

"""The word-document matrix. Only documents that lie in several shards go through the shuffle."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.counts.bit_packing import pack, unpack
from nnlm.counts.termdoc import count_terms
from nnlm.ids.sentences import read_shards, shards_of_all_splits
from nnlm.store.location import WRITTEN, Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Shard, TermCounts, Tokenized, Vocab
from nnlm.store.tables import part_name, write_numbers

MOST_MERGING_TASKS = 256


def build(
    work: Work, encoded: Built[Encoded], vocab: Built[Vocab], corpus: Built[Tokenized]
) -> TermCounts:
    shards = list(enumerate(shards_of_all_splits(encoded)))
    edges = Counter(
        doc
        for _, by_split in shards
        for doc in {doc for shard in by_split.values() for doc in shard["edge_documents"]}
    )
    shared = [doc for doc, tasks in edges.items() if tasks > 1]
    tasks = min(max(len(shared), 1), MOST_MERGING_TASKS)
    terms = _Terms(vocab.result.size, shared, len(shards), tasks, encoded.folder, work.folder)
    rows = work.cluster.exchange(terms.scatter, shards, terms.merge, tasks, step="counting terms")
    # The tasks that send have no result to name their files in.
    WRITTEN.update(work.folder / part_name(number) for number, _ in shards)
    return TermCounts(rows=sum(rows), documents=corpus.result.documents)


@dataclass(frozen=True)
class _Terms:
    size: int
    shared: list[int]
    shards: int
    tasks: int
    text: Location
    folder: Location

    def scatter(self, numbered: tuple[int, dict[str, Shard]]) -> Blocks:
        """A block is how many rows were written here, and then the rows of shared documents."""
        number, text = numbered[0], read_shards(self.text, numbered[1])
        ones = np.ones(len(text.ids), np.int64)
        cells = count_terms(text.doc_ids, text.offsets, text.ids, ones, self.size)
        is_shared = np.isin(cells["doc_id"], self.shared)
        written = self._write({name: column[~is_shared] for name, column in cells.items()}, number)
        left = [column[is_shared] for column in cells.values()]
        for task in {0, *(np.unique(left[0]) % self.tasks).tolist()}:
            rows = left[0] % self.tasks == task
            yield task, pack(np.array([written * (task == 0)]), *(column[rows] for column in left))

    def merge(self, task: int, blocks: list[bytes]) -> int:
        written, doc_ids, words, counts = unpack(blocks, np.int64, np.int64, np.int32, np.int64)
        if not len(doc_ids):
            return int(written.sum())
        cells = count_terms(doc_ids, np.arange(len(doc_ids) + 1), words, counts, self.size)
        return int(written.sum()) + self._write(cells, self.shards + task)

    def _write(self, cells: dict[str, np.ndarray], number: int) -> int:
        write_numbers(cells, self.folder / part_name(number))
        return len(cells["doc_id"])

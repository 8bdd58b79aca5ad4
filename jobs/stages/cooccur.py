"""The co-occurrence matrix. Each shard is summed where it lies, and the shuffle merges the rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.arrays.spans import even_groups
from nnlm.counts.cooccur import distance_weights, merge_rows, row_blocks
from nnlm.ids.sentences import read_shards, shards_of_all_splits
from nnlm.ids.special import FIRST_WORD
from nnlm.ids.subsampling import subsample
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Cooccurrences, Encoded, Shard, Vocab
from nnlm.store.tables import part_name, write_numbers

if TYPE_CHECKING:
    from pyspark import Broadcast

MEMORY_PER_CELL = 112


def build(
    work: Work,
    text: Built[Encoded],
    vocab: Built[Vocab],
    keep: np.ndarray | None = None,
    seed: int = 0,
) -> Cooccurrences:
    """Write the whole corpus's matrix into the folder, a range of rows in each file.

    `keep` is each word's chance to stay in the text, drawn from the content of its sentence.
    """
    shards, settings = shards_of_all_splits(text), work.settings.cooccur
    tokens = sum(shard["tokens"] for by_split in shards for shard in by_split.values())
    counts = Vocabulary.read(vocab.folder).counts * (tokens / vocab.result.tokens)
    # The most cells that the shards can send for each row.
    cells = np.minimum(
        counts * (1 if keep is None else keep) * 2 * settings.window, len(shards) * len(counts)
    )
    cells[:FIRST_WORD] = 0
    groups = even_groups(cells, work.cluster.partitions(cells.sum() * MEMORY_PER_CELL))
    row_starts = [*(group.start for group in groups), len(counts)]
    weights = distance_weights(settings.window, settings.weighting)
    pairs = _Pairs(weights, work.cluster.share(keep), seed, row_starts, text.folder, work.folder)
    rows = work.cluster.exchange(
        pairs.scatter, shards, pairs.write, len(groups), step="counting pairs"
    )
    return Cooccurrences(rows_by_file=rows, row_starts=row_starts)


@dataclass(frozen=True)
class _Pairs:
    weights: np.ndarray
    keep: "Broadcast[np.ndarray | None]"
    seed: int
    row_starts: list[int]
    text: Location
    folder: Location

    def scatter(self, shards: dict[str, Shard]) -> Blocks:
        sentences = read_shards(self.text, shards)
        if self.keep.value is not None:
            thinned = subsample(sentences.ids, sentences.offsets, self.keep.value, self.seed)
            sentences = replace(sentences, ids=thinned)
        return row_blocks(sentences, self.weights, self.row_starts)

    def write(self, task: int, blocks: list[bytes]) -> int:
        first, end = self.row_starts[task : task + 2]
        rows, columns, sums = merge_rows(blocks, first, end, self.row_starts[-1])
        cells = {"row": rows, "col": columns, "weight": sums / self.weights[0]}
        write_numbers(cells, self.folder / part_name(task), repeating=["weight"])
        return len(rows)

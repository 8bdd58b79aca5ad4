"""N-gram counts of every order. Spark's shuffle takes each window to the task of its context.

Held-out text is counted apart: the table covers the whole corpus, and models leave that part out.
"""

from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.counts.held_out import with_held_out
from nnlm.counts.ngram_tables import ngram_file, read_counts, write_counts
from nnlm.counts.ngrams import Ngrams, count_windows, merge_bigrams
from nnlm.counts.ranges import Ranges
from nnlm.counts.windows import read_windows, sample_keys, window_blocks
from nnlm.ids.sentences import Sentences, shard_files, shards_of_all_splits
from nnlm.ids.special import BOS, EOS
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, NgramCounts, Shard, TopNgram, Vocab

SAMPLES_PER_TASK = 1000
TOP = 20
# Ends a block of held-out windows. Packed blocks are of whole 8-byte words.
HELD_OUT_MARK = b"h"


def memory_per_window(order: int) -> int:
    """Bytes, at the peak of counting or of smoothing, whose tasks have the same ranges."""
    return 96 + 32 * order


@dataclass(frozen=True)
class _Summary:
    order: int
    rows: int
    counts_of_counts: list[int]
    top: list[TopNgram]

    @classmethod
    def of(cls, train: Ngrams, whole: Ngrams) -> "_Summary":
        # Nearly all n-grams are rare, so find a floor cheaply before ranking.
        sample = np.sort(whole.counts[::64])
        rows = np.flatnonzero(whole.counts >= (sample[-TOP] if len(sample) > TOP else 1))
        top: list[TopNgram] = [
            {"ids": [int(column[row]) for column in whole.words], "count": int(whole.counts[row])}
            for row in rows[np.argsort(-whole.counts[rows], kind="stable")[:TOP]]
        ]
        return cls(train.order, len(train), train.counts_of_counts(), top)


@dataclass(frozen=True)
class _Counting:
    highest: int
    ranges: Ranges
    text: Location
    folder: Location
    scratch: Location

    def scatter(self, shards: dict[str, Shard]) -> Blocks:
        for split, shard in shards.items():
            sentences = Sentences.read(self.text / shard["file"])
            for task, block in window_blocks(sentences, self.highest, self.ranges):
                yield task, block if split == "train" else block + HELD_OUT_MARK

    def count(self, task: int, blocks: list[bytes]) -> list[_Summary]:
        windows = (
            read_windows([block for block in blocks if not len(block) % 8], self.highest),
            read_windows([block[:-1] for block in blocks if len(block) % 8], self.highest),
        )
        blocks.clear()
        orders = [count_windows(*each, self.ranges.vocabulary_size) for each in windows]
        del windows
        summaries = []
        for counted in zip(*orders, strict=True):
            if counted[0].order == 2 and self.ranges.is_split(task):
                for ngrams, folder in zip(counted, self._partial_folders, strict=True):
                    none = np.zeros_like(ngrams.counts)
                    write_counts(ngrams, none, self.highest, ngram_file(folder, 2, task))
            else:
                summaries.append(self.write(task, *counted))
        return summaries

    def merge(self, owner: int) -> _Summary:
        tasks = [task for task in range(len(self.ranges)) if self.ranges.owner(task) == owner]
        partials = (
            [read_counts(ngram_file(folder, 2, task), 2, self.highest) for task in tasks]
            for folder in self._partial_folders
        )
        return self.write(owner, *(merge_bigrams(p, self.ranges.vocabulary_size) for p in partials))

    @property
    def _partial_folders(self) -> tuple[Location, Location]:
        return self.scratch / "train", self.scratch / "held-out"

    def count_continuations(self, owners: list[int]) -> np.ndarray:
        """In how many of these tasks' bigrams each word comes last."""
        counts = np.zeros(self.ranges.vocabulary_size, np.int32)
        for task in owners:
            last_words = read_counts(ngram_file(self.folder, 2, task), 2, self.highest).words[1]
            counts += np.bincount(last_words, minlength=len(counts)).astype(np.int32)
        return counts

    def write(self, task: int, train: Ngrams, held_out: Ngrams) -> _Summary:
        whole, held_out_counts = with_held_out(train, held_out)
        file = ngram_file(self.folder, train.order, task)
        write_counts(whole, held_out_counts, self.highest, file)
        return _Summary.of(train, whole)


def build(work: Work, text: Built[Encoded], vocab: Built[Vocab]) -> NgramCounts:
    highest, counts = work.settings.ngram.order, Vocabulary.read(vocab.folder).counts
    shards = shard_files(text)
    ranges = _plan_ranges(work, shards, vocab.result) if highest > 1 else Ranges([0], len(counts))
    counting = _Counting(highest, ranges, text.folder, work.folder, work.scratch)
    seen = np.flatnonzero(counts).astype(np.int32)
    summaries: list[_Summary] = []
    continuations = None
    if highest > 1:
        summaries, continuations = _count_longer(work, counting, shards_of_all_splits(text))
        continuations = continuations[seen]
    unigrams = Ngrams([seen], counts[seen], continuations)
    summaries.append(counting.write(0, unigrams, _held_out_unigrams(text, len(counts))))

    orders = [[found for found in summaries if found.order == n] for n in range(1, highest + 1)]
    return NgramCounts(
        ranges=ranges.starts,
        rows=[sum(found.rows for found in order) for order in orders],
        counts_of_counts=[
            np.sum([found.counts_of_counts for found in order], axis=0).tolist() for order in orders
        ],
        top={str(n): _top(order) for n, order in enumerate(orders, 1)},
    )


def _held_out_unigrams(text: Built[Encoded], size: int) -> Ngrams:
    counts = np.zeros(size, np.int64)
    for sentences in map(Sentences.read, shard_files(text, "valid") + shard_files(text, "test")):
        counts += np.bincount(sentences.ids, minlength=size)
        counts[[BOS, EOS]] += len(sentences)
    seen = np.flatnonzero(counts).astype(np.int32)
    return Ngrams([seen], counts[seen], None)


def _count_longer(
    work: Work, counting: _Counting, shards: list[dict[str, Shard]]
) -> tuple[list[_Summary], np.ndarray]:
    """Write the orders from 2 up. Also returns each word's continuation count."""
    cluster, ranges = work.cluster, counting.ranges
    by_task = cluster.exchange(
        counting.scatter, shards, counting.count, len(ranges), step="counting n-grams"
    )
    owners = [task for task in range(len(ranges)) if ranges.owner(task) == task]
    merged = cluster.map(
        counting.merge, list(filter(ranges.is_split, owners)), step="merging bigrams"
    )
    groups = min(cluster.slots, len(owners), 64)
    shares = [owners[start::groups] for start in range(groups)]
    continuations = cluster.map(counting.count_continuations, shares, step="counting unigrams")
    return [*chain(*by_task), *merged], reduce(np.add, continuations)


def _plan_ranges(work: Work, shards: list[Location], vocab: Vocab) -> Ranges:
    order = work.settings.ngram.order
    windows = vocab.tokens + vocab.sentences
    tasks = work.cluster.partitions(windows * memory_per_window(order))
    if tasks == 1:
        return Ranges([0], vocab.size)
    sample = partial(_sample, order, min(tasks * SAMPLES_PER_TASK / windows, 4))
    keys = np.concatenate(work.cluster.map(sample, shards, step="sampling n-grams"))
    return Ranges.from_sample(keys, tasks, vocab.size)


def _sample(order: int, rate: float, shard: Location) -> np.ndarray:
    return sample_keys(Sentences.read(shard), order, rate)


def _top(summaries: list[_Summary]) -> list[TopNgram]:
    entries = [entry for summary in summaries for entry in summary.top]
    return sorted(entries, key=lambda entry: -entry["count"])[:TOP]

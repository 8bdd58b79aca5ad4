"""N-gram counts of every order. Spark's shuffle takes each window to the task of its context."""

from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, takewhile

import numpy as np

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from nnlm.counts.ngram_tables import ngram_file, read_counts, write_counts
from nnlm.counts.ngrams import Ngrams, count_windows, merge_bigrams
from nnlm.counts.ranges import Ranges
from nnlm.counts.windows import read_windows, sample_keys, window_blocks
from nnlm.ids.sentences import Sentences, shard_files
from nnlm.ids.vocabulary import Vocabulary
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, NgramCounts, TopNgram, Vocab
from nnlm.store.tables import as_numpy, read_parquet

SAMPLES_PER_TASK = 1000
TOP = 20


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
    def of(cls, ngrams: Ngrams) -> "_Summary":
        # Nearly all n-grams are rare, so find a floor cheaply before ranking.
        sample = np.sort(ngrams.counts[::64])
        rows = np.flatnonzero(ngrams.counts >= (sample[-TOP] if len(sample) > TOP else 1))
        top: list[TopNgram] = [
            {"ids": [int(column[row]) for column in ngrams.words], "count": int(ngrams.counts[row])}
            for row in rows[np.argsort(-ngrams.counts[rows], kind="stable")[:TOP]]
        ]
        return cls(ngrams.order, len(ngrams), ngrams.counts_of_counts(), top)


@dataclass(frozen=True)
class _Counting:
    highest: int
    ranges: Ranges
    folder: Location
    scratch: Location

    def scatter(self, shard: Location) -> Blocks:
        return window_blocks(Sentences.read(shard), self.highest, self.ranges)

    def count(self, task: int, blocks: list[bytes]) -> list[_Summary]:
        windows, occurrences = read_windows(blocks, self.highest)
        blocks.clear()
        summaries = []
        for ngrams in count_windows(windows, occurrences, self.ranges.vocabulary_size):
            if ngrams.order == 2 and self.ranges.is_split(task):
                write_counts(ngrams, self.highest, ngram_file(self.scratch, 2, task))
            else:
                summaries.append(self.write(ngrams, task))
        return summaries

    def merge(self, owner: int) -> _Summary:
        tasks = takewhile(
            lambda task: self.ranges.owner(task) == owner, range(owner, len(self.ranges))
        )
        partials = [
            read_counts(ngram_file(self.scratch, 2, task), 2, self.highest) for task in tasks
        ]
        return self.write(merge_bigrams(partials, self.ranges.vocabulary_size), owner)

    def count_continuations(self, owners: list[int]) -> np.ndarray:
        """In how many of these tasks' bigrams each word comes last."""
        counts = np.zeros(self.ranges.vocabulary_size, np.int32)
        for task in owners:
            last_words = as_numpy(read_parquet(ngram_file(self.folder, 2, task), ["w2"])["w2"])
            counts += np.bincount(last_words, minlength=len(counts)).astype(np.int32)
        return counts

    def write(self, ngrams: Ngrams, task: int) -> _Summary:
        write_counts(ngrams, self.highest, ngram_file(self.folder, ngrams.order, task))
        return _Summary.of(ngrams)


def build(work: Work, text: Built[Encoded], vocab: Built[Vocab]) -> NgramCounts:
    highest, counts = work.settings.ngram.order, Vocabulary.read(vocab.folder).counts
    shards = shard_files(text)
    ranges = _plan_ranges(work, shards, vocab.result) if highest > 1 else Ranges([0], len(counts))
    counting = _Counting(highest, ranges, work.folder, work.scratch)
    seen = np.flatnonzero(counts).astype(np.int32)
    summaries: list[_Summary] = []
    continuations = None
    if highest > 1:
        summaries, continuations = _count_longer(work, counting, shards)
        continuations = continuations[seen]
    summaries.append(counting.write(Ngrams([seen], counts[seen], continuations), 0))

    orders = [[found for found in summaries if found.order == n] for n in range(1, highest + 1)]
    return NgramCounts(
        ranges=ranges.starts,
        rows=[sum(found.rows for found in order) for order in orders],
        counts_of_counts=[
            np.sum([found.counts_of_counts for found in order], axis=0).tolist() for order in orders
        ],
        top={str(n): _top(order) for n, order in enumerate(orders, 1)},
    )


def _count_longer(
    work: Work, counting: _Counting, shards: list[Location]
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

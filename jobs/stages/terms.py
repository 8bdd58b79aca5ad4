"""The corpus's own words and phrases. The shuffle brings each phrase's occurrences together."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jobs.spark.tasks import Blocks
from jobs.stage import Work
from jobs.stages.vocab import MEMORY_PER_TOKEN, gather_counts, scatter_counts, train_parts
from jobs.tokenizing.corpus import PartGroup
from nnlm.arrays.spans import offsets_of
from nnlm.corpus.manifest import UNJOINED, read_manifest
from nnlm.counts import phrases, terms
from nnlm.counts.words import commonest
from nnlm.store.record import Built
from nnlm.store.results import Terms, Tokenized
from nnlm.store.tables import as_numpy, part_name, write_parquet
from nnlm.text.word_classes import MARK, OTHER, word_class

if TYPE_CHECKING:
    from pyspark import Broadcast

MEMORY_PER_WINDOW = 96
MOST_WORDS = 1_000_000


def build(work: Work, corpus: Built[Tokenized]) -> Terms:
    as_first_cut = replace(corpus, folder=corpus.folder / UNJOINED)
    parts = read_manifest(as_first_cut if corpus.result.learned_words else corpus)
    groups = PartGroup.of(work, corpus.folder.parent, parts)
    table = find_terms(work, [group.as_all_train() for group in groups])
    write_parquet(table, work.folder / part_name(0))
    good = terms.good_terms(table)
    (work.folder / "user_dict.txt").write_bytes(terms.as_user_dict(good).encode())
    return Terms(rows=len(table), good=len(good))


def find_terms(work: Work, groups: list[PartGroup]) -> pa.Table:
    """Those of the train split."""
    most = sum(part.tokens for group in groups for part in group.parts if part.split == "train")
    listed, least = _frequent_words(work, groups, most)
    words = listed["token"].combine_chunks()
    classes = np.append([MARK, OTHER], list(map(word_class, words.to_pylist()))).astype(np.int8)
    tasks = work.cluster.partitions(most * MEMORY_PER_WINDOW)
    counting = _Counting(work.cluster.share((words, classes)), tasks, least)
    *rows, breaks = work.cluster.exchange(
        counting.scatter, groups, counting.gather, tasks + 1, step="counting phrases"
    )
    found = phrases.Phrases.of(np.concatenate(rows))
    counts = np.pad(as_numpy(listed["count"]), (phrases.FIRST_LISTED, 0))
    scores = terms.score_phrases(found, classes, counts, breaks)
    tokens = pa.concat_arrays([pa.nulls(phrases.FIRST_LISTED, words.type), words])
    return terms.best_terms(found, scores, tokens, work.settings.text.tokenizer != "char")


def _frequent_words(work: Work, groups: list[PartGroup], most: int) -> tuple[pa.Table, int]:
    """And how often a term must occur. A rarer word is in none."""
    tasks = work.cluster.partitions(most * MEMORY_PER_TOKEN)
    choose = partial(commonest, min_count=terms.least_count(0), max_size=MOST_WORDS)
    scatter, gather = partial(scatter_counts, tasks), partial(gather_counts, choose)
    totals = work.cluster.exchange(scatter, groups, gather, tasks, step="counting words")
    least = terms.least_count(sum(total.tokens for total in totals))
    return commonest(pa.concat_tables(t.chosen for t in totals), least, MOST_WORDS), least


@dataclass(frozen=True)
class _Counting:
    """One more task, the last, adds up how often a break follows each word."""

    lexicon: "Broadcast[tuple[pa.Array, np.ndarray]]"
    tasks: int
    least: int

    def scatter(self, group: PartGroup) -> Blocks:
        words, classes = self.lexicon.value
        if not (parts := [part for part, _ in train_parts(group)]):
            return
        # One look-up for all parts, because each builds a hash table of all the words.
        places = pc.index_in(pa.chunked_array([part.words for part in parts]), words)
        ids = as_numpy(pc.add(places, phrases.FIRST_LISTED).fill_null(phrases.RARE))
        ids = np.where(classes[ids] == MARK, phrases.EDGE, ids).astype(np.int32)
        starts = offsets_of(np.array([len(part.words) for part in parts]))
        stream = np.concatenate(
            [
                phrases.stream_of(ids[start:][part.ids], part.sentence_offsets)
                for part, start in zip(parts, starts, strict=False)
            ]
        )
        yield from phrases.phrase_blocks(stream, classes, self.tasks)
        yield self.tasks, phrases.count_breaks(stream, classes).tobytes()

    def gather(self, task: int, blocks: list[bytes]) -> np.ndarray:
        classes = self.lexicon.value[1]
        if task < self.tasks:
            return phrases.count_phrases(blocks, classes, self.least)
        counts = (np.frombuffer(block, np.int64) for block in blocks)
        return sum(counts, np.zeros(len(classes), np.int64))

from collections import Counter, defaultdict

import numpy as np
import pytest

from nnlm.arrays.spans import offsets_of
from nnlm.counts.bit_packing import pack, unpack
from nnlm.counts.cooccur import distance_weights, merge_rows
from nnlm.counts.ngram_tables import read_counts, write_counts
from nnlm.counts.ngrams import Ngrams, count_windows, merge_bigrams
from nnlm.counts.ranges import Ranges
from nnlm.counts.windows import read_windows, sample_keys, window_blocks
from nnlm.ids.sentences import Sentences
from nnlm.store.location import Location
from tests.references import ngram_counts


def as_sentences(rows):
    offsets = offsets_of(np.array(list(map(len, rows))))
    ids = np.concatenate(rows).astype(np.int32)
    return Sentences(ids, offsets, np.arange(len(rows)), np.ones(len(rows), bool))


def windows_by_task(sentences, order, tasks, size):
    keys = sample_keys(sentences, order, tasks * 1000 / len(sentences.ids))
    ranges = Ranges.from_sample(keys, tasks, size)
    blocks = dict(window_blocks(sentences, order, ranges))
    sent = [[blocks[task]] if task in blocks else [] for task in range(len(ranges))]
    return ranges, [read_windows(own, order) for own in sent]


@pytest.mark.parametrize("seed", range(8))
def test_blocks_carry_arrays_of_any_width(seed):
    draw = np.random.default_rng(seed)
    sent = [
        [draw.integers(1 << draw.integers(bits), size=draw.integers(200)) for bits in (32, 63)]
        for _ in range(5)
    ]
    narrow, wide = unpack([pack(*arrays) for arrays in sent], np.int32, np.int64)
    assert narrow.tolist() == [value for arrays in sent for value in arrays[0]]
    assert wide.tolist() == [value for arrays in sent for value in arrays[1]]


@pytest.mark.parametrize(
    ("order", "size", "tasks"),
    [(2, 40, 9), (3, 40, 1), (4, 70_000, 30), (6, 5_000_003, 7), (9, 1 << 21, 12)],
)
def test_counts_and_continuations_equal_a_counters(order, size, tasks):
    draw = np.random.default_rng(order)
    words = np.array([0, size - 1, *draw.integers(max(size - size // 8, 3), size, 40)])
    rows = [words[draw.zipf(1.3, draw.integers(1, 14)) % len(words)] for _ in range(800)]
    ranges, windows = windows_by_task(as_sentences(rows), order, tasks, size)

    found, split = [], defaultdict(list)
    for task, own in enumerate(windows):
        for ngrams in count_windows(*own, size):
            is_piece = ngrams.order == 2 and ranges.is_split(task)
            (split[ranges.owner(task)] if is_piece else found).append(ngrams)
    found += [merge_bigrams(pieces, size) for pieces in split.values()]

    expected = ngram_counts([row.tolist() for row in rows], order)
    left_words = Counter(ngram[1:] for ngram in expected)
    ours = [
        (tuple(ngram), ngrams.counts[row], ngrams.order < order and ngrams.continuations[row])
        for ngrams in found
        for row, ngram in enumerate(np.stack(ngrams.words, 1).tolist())
    ]
    longer = [(ngram, count, left_words[ngram]) for ngram, count in expected.items() if ngram[1:]]
    assert sorted(ours) == sorted(longer)
    assert bool(split) == (tasks > 1)


@pytest.mark.parametrize("order", [2, 5])
def test_a_word_that_is_a_tenth_of_the_text_swamps_no_task(order):
    draw = np.random.default_rng(0)
    ids = np.where(draw.random(400_000) < 0.1, 3, draw.integers(4, 5000, 400_000))
    _, windows = windows_by_task(as_sentences(list(ids.reshape(-1, 10))), order, 200, 5000)
    assert sum(len(own) if counts is None else counts.sum() for own, counts in windows) == 440_000
    assert len(windows) < 220
    assert max(len(own) for own, _ in windows) < 0.015 * 440_000


def test_a_pair_of_words_in_every_sentence_swamps_no_task():
    draw = np.random.default_rng(0)
    rows = [[*draw.integers(5, 50, 3), 3, 4, *draw.integers(5, 50, 3)] for _ in range(20_000)]
    _, windows = windows_by_task(as_sentences(rows), 3, 50, 50)
    assert max(len(own) for own, _ in windows) < 2 * 180_000 / 50


def test_a_window_may_stand_for_billions():
    windows, huge = np.array([[5, 4, 6], [5, 3, 6], [5, 4, 6]], np.int32), (1 << 40) + 1
    trigrams, bigrams = count_windows(windows, np.array([huge, 2, 1]), 10)
    assert trigrams.counts.tolist() == [2, huge + 1]
    assert (bigrams.counts.tolist(), bigrams.continuations.tolist()) == ([huge + 3], [2])


def test_counts_past_32_bits_stay_exact(tmp_path):
    huge, pivot, target = (1 << 40) + 1, np.array([5], np.int32), np.array([7], np.int32)
    piece = Ngrams([pivot, target], np.array([huge]), None)
    file = Location.parse(tmp_path / "counts.parquet")
    write_counts(merge_bigrams([piece, piece, piece], 10), np.zeros(1, int), 2, file)
    assert read_counts(file, 2, 2).counts.tolist() == [3 * huge]

    block = pack(np.array([1]), np.array([7]), np.array([huge]))
    assert [c.tolist() for c in merge_rows([block, block], 5, 6, 10)] == [[5], [7], [2 * huge]]


def test_harmonic_weights_of_a_wide_window_are_right_to_six_digits():
    weights = distance_weights(100, "harmonic")
    np.testing.assert_allclose(weights / weights[0], 1 / np.arange(1, 101), rtol=1e-6)

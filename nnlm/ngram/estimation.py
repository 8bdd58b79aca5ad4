"""The last step from a smoothed level to the model's rows, and all the steps for a small text."""

from itertools import pairwise

import numpy as np

from nnlm.counts.ngrams import Ngrams, count_windows
from nnlm.counts.ranges import Ranges
from nnlm.counts.windows import read_windows, window_blocks
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS
from nnlm.ngram.backoffs import place_backoffs, route_backoffs
from nnlm.ngram.discounts import smoothing_of
from nnlm.ngram.model_tables import ModelRows
from nnlm.ngram.smoothing import Level, unigram_level
from nnlm.settings.models import NgramSettings


def model_rows(level: Level, backoffs: np.ndarray | None, vocabulary_size: int) -> ModelRows:
    """`backoffs` is what the order above routed here, and None at the highest."""
    ngrams = level.ngrams
    with np.errstate(divide="ignore"):  # Maximum likelihood leaves nothing to back off with.
        log_backoffs = np.zeros(len(ngrams), np.float32)
        if backoffs is not None:
            log_backoffs = np.log10(place_backoffs(ngrams, backoffs, vocabulary_size))
        # Rounding may lift a certain word just above 1, which KenLM refuses.
        rows = ModelRows(ngrams.words, np.minimum(np.log10(level.probabilities), 0), log_backoffs)
    return rows.take(level.kept) if level.smoothing.threshold else rows


def kneser_ney(sentences: Sentences, size: int, order: int) -> list[ModelRows]:
    """The model of an order from 2 up, made in this process as the stages make it in one task."""
    ranges, settings = Ranges([0], size), NgramSettings(order=order)
    windows = read_windows([block for _, block in window_blocks(sentences, order, ranges)], order)
    longer = list(count_windows(*windows, size))[::-1]
    counts = np.bincount(sentences.ids, minlength=size)
    counts[[BOS, EOS]] = len(sentences)
    continuations = np.bincount(longer[0].words[1], minlength=size).astype(np.int32)
    counted = [Ngrams([np.arange(size, dtype=np.int32)], counts, continuations), *longer]
    first, *others = (smoothing_of(settings, n.order, n.counts_of_counts(), size) for n in counted)
    levels = [unigram_level(counted[0], first, size), *map(Level, longer, others)]
    for lower, level in pairwise(levels):
        level.interpolate(lower, np.empty(size, np.float32))
    backoffs = [*(route_backoffs(level, ranges)[0] for level in levels[1:]), None]
    return [model_rows(*pair, size) for pair in zip(levels, backoffs, strict=True)]

import math

import numpy as np
import pytest

from nnlm.ids.sentences import Sentences
from nnlm.ngram.estimation import kneser_ney
from nnlm.ngram.index import NgramScorer
from nnlm.ngram.model_tables import ModelRows
from tests import references


def rows(ngrams, log_probs, log_backoffs):
    return ModelRows(
        list(np.int32(ngrams).T.copy()), np.float32(log_probs), np.float32(log_backoffs)
    )


def test_an_ngram_is_found_without_its_suffix():
    a, b, c = 3, 4, 5
    unigrams = rows([[word] for word in range(6)], [-1] * 6, [0] * 6)
    parts = [unigrams, rows([[a, b]], [-0.5], [0.25]), rows([[a, b, c]], [-0.1], [0])]
    scorer = NgramScorer.of(parts, 3)
    scores = scorer.log_probs(np.int32([1, a, b, c, 2, a, b, a]))
    assert scores / math.log(10) == pytest.approx([-1, -0.5, -0.1, -1, -1, -0.5, -0.75])
    after_both = scorer.next_log_probs(np.int32([1, a, b]))[[a, c]]
    assert after_both / math.log(10) == pytest.approx([-0.75, -0.1])


@pytest.mark.parametrize("order", [2, 3, 4])
def test_a_model_made_in_memory_equals_the_textbooks(order):
    text = references.zipf_sentences(order, sentences=200)
    tokens = references.vocabulary(text)
    ids = references.as_ids(text, tokens)
    offsets, count = np.cumsum([0, *map(len, ids)]), len(ids)
    sentences = Sentences(np.int32(sum(ids, [])), offsets, np.arange(count), np.ones(count, bool))  # noqa: RUF017
    scorer = NgramScorer.of(kneser_ney(sentences, len(tokens), order), order)
    reference = references.KneserNey(ids, len(tokens), order)
    for history in ([1], [1, 3], [1, 0, 4], [1, *ids[0]]):
        expected = [reference.probability(history, w) * (w != 1) for w in range(len(tokens))]
        assert np.exp(scorer.next_log_probs(np.int32(history))) == pytest.approx(expected, rel=1e-4)

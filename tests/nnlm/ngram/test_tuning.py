"""Tuning, on a model that is not interpolated, as anyone's file may be."""

import numpy as np
import pytest

from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS
from nnlm.ngram import tuning
from nnlm.ngram.estimation import kneser_ney
from nnlm.ngram.merging import merge, row_blocks
from nnlm.ngram.tree import normalized, stream_probabilities

SIZE = 20


def sentences(seed, count):
    ids = np.minimum(np.random.default_rng(seed).zipf(1.4, 6 * count) + 2, SIZE - 1)
    opens = np.ones(count, bool)
    return Sentences(ids.astype(np.int32), 6 * np.arange(count + 1), np.arange(count), opens)


@pytest.fixture(scope="module")
def case():
    parts, one_task = kneser_ney(sentences(0, 200), SIZE, 3), np.zeros(SIZE, np.int32)
    unigrams = 10 ** parts[0].log_probs * (np.arange(SIZE) != BOS)
    blocks = [block for part in parts for _, block in row_blocks(part, 0, 3, one_task)]
    tree, ((probabilities, _),), *_ = merge(blocks, unigrams[None], 3)
    probabilities[SIZE::3] *= 0.2
    model, stream = normalized(tree, probabilities), sentences(1, 300).stream()
    places = np.flatnonzero(stream != BOS)
    evidence = tuning.gather_evidence(tree, model, stream, places)
    assert all(each.from_lower.min() < 1 for each in evidence)

    def cost(coefficients):
        tuned = tuning.tuned(tree, model, coefficients)
        return -np.log(stream_probabilities(tree, tuned, stream, places)).sum()

    return tree, model, cost, (np.where(stream == BOS, 1, unigrams[stream]), evidence)


def test_no_coefficients_change_nothing(case):
    tree, model, cost, given = case
    zeros = np.zeros((2, tuning.ROW_TRAITS + tuning.CONTEXT_TRAITS))
    assert tuning.tuned(tree, model, zeros)[0] == pytest.approx(model.probabilities, rel=1e-5)
    assert tuning._cost(zeros.ravel(), *given)[0] == pytest.approx(cost(zeros), rel=1e-6)


def test_the_fit_follows_the_gradient_to_a_better_model(case):
    *_, cost, given = case
    found = tuning.fit_coefficients(*given)
    assert cost(found) < 0.98 * cost(0 * found)
    point = found.ravel() / 2
    value, gradient = tuning._cost(point, *given)
    moved = [tuning._cost(point + step, *given)[0] for step in 1e-7 * np.eye(len(point))]
    assert (np.array(moved) - value) / 1e-7 == pytest.approx(gradient, abs=1e-2)

import numpy as np
import pytest

from nnlm.arrays.ranking import highest
from nnlm.errors import NnlmError


@pytest.mark.parametrize("k", [None, 1, 7, 499, 500, 501])
def test_the_highest_are_the_start_of_a_stable_sort(k):
    scores = np.random.default_rng(0).choice([-np.inf, *range(60)], 500)
    assert highest(scores, k).tolist() == sorted(range(500), key=lambda i: -scores[i])[:k]


def test_none_at_all_is_a_mistake():
    with pytest.raises(NnlmError, match="at least one"):
        highest(np.ones(3), 0)

from collections import Counter

import pytest

from nnlm.corpus.tally import Tally
from nnlm.settings.corpus import InputSettings


@pytest.mark.parametrize(
    ("kept", "damaged", "budget", "is_past"),
    [
        (20, 10, 0.01, False),
        (20, 11, 0.01, True),
        (1, 2, 0.01, False),
        (1, 9, 0.01, True),
        (9900, 100, 0.01, False),
        (9900, 101, 0.01, True),
        (9900, 1, 0, True),
        (9900, 0, 0, False),
        (1, 9900, 1, False),
        (0, 1, 1, True),
    ],
)
def test_the_error_budget(kept, damaged, budget, is_past):
    tally = Tally(kept, Counter({"broken JSON": damaged, "empty": 10**6, "duplicate": 10**6}))
    assert tally.is_past_budget(InputSettings(error_budget=budget)) == is_past

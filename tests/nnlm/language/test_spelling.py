import math
import random
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from nnlm.arrays.hash_table import word_keys
from nnlm.arrays.strings import string_buffers
from nnlm.language.spelling import Speller, spell
from tests import references

ALPHABET = "ab字"


def words(strings):
    return pa.array(strings, pa.large_string())


def table(counts):
    return pa.table({"token": words(list(counts)), "count": pa.array(counts.values(), pa.int64())})


def probabilities(speller, strings):
    data, offsets = string_buffers(words(strings))
    keys = enumerate(word_keys(data, offsets))
    return [math.exp(spell(speller, key, data, offsets[at : at + 2])) for at, key in keys]


def every_word(longest):
    return ["".join(word) for n in range(1, longest + 1) for word in product(ALPHABET, repeat=n)]


def lists(seed):
    draw = random.Random(seed)
    drawn = draw.sample(every_word(4), 50)
    counted = [{word: draw.randint(1, 4) for word in some} for some in (drawn[20:40], drawn[30:])]
    return drawn[:20], counted[0], counted[1] | {drawn[0]: 1000}


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_its_formula(seed):
    known, rare, dictionary = lists(seed)
    speller = Speller.fit(words(known), table(rare), table(dictionary))

    ids = {char: 3 + place for place, char in enumerate(sorted(ALPHABET))}
    spelt = [[ids[char] for char in word] for word in {*known, *rare, *dictionary}]
    trigram = references.KneserNey(spelt, 3 + len(ids), 3)

    def by_characters(word):
        marked = [1, *(ids.get(char, 0) for char in word), 2]
        steps = (trigram.probability(marked[:at], marked[at]) for at in range(1, len(marked)))
        return math.prod(steps) / 0x110000 ** marked.count(0)

    left = 0.9 * len(rare) / sum(rare.values())
    weights = {word: count**0.7 for word, count in dictionary.items() if word not in known}
    asked = [*(word for word in every_word(5) if word not in known), "c", "a😀b", "ab字" * 9]
    expected = [
        max(rare.get(word, 0) - 0.9, 0) / sum(rare.values())
        + left * 0.6 * weights.get(word, 0) / sum(weights.values())
        + left * 0.4 * by_characters(word) / (1 - sum(map(by_characters, known)))
        for word in asked
    ]
    assert probabilities(speller, asked) == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.parametrize("has_lists", [True, False])
def test_all_unknown_words_together_have_at_most_the_whole(has_lists):
    known, *others = lists(0)
    speller = Speller.fit(words(known), *(table(each if has_lists else {}) for each in others))
    total = sum(probabilities(speller, [word for word in every_word(9) if word not in known]))
    assert 0.7 < total <= 1


def test_words_that_differ_have_other_keys():
    strings = [*every_word(8), *("\0" * length for length in range(20))]
    assert len(np.unique(word_keys(*string_buffers(words(strings))))) == len(strings)

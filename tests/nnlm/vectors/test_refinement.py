from collections import Counter

import numpy as np
import pytest

from nnlm.ids.special import BOS, EOS, FIRST_WORD
from nnlm.vectors import contexts
from nnlm.vectors.characters import Characters
from nnlm.vectors.contexts import Contexts
from nnlm.vectors.derivation import Derivations
from nnlm.vectors.geometry import local_means, normalized
from nnlm.vectors.prediction import sharpened
from nnlm.vectors.refinement import refine, with_word_order
from tests.references import SPECIALS

SIZE, RANDOM = 40, np.random.default_rng(0)
SENTENCES = [RANDOM.integers(FIRST_WORD, SIZE, RANDOM.integers(1, 30)) for _ in range(200)]
STREAMS = [np.array([BOS, *words, EOS], np.int32) for words in SENTENCES]
COUNTS = np.bincount(np.concatenate(SENTENCES))
ROWS = RANDOM.standard_normal((SIZE, 4), np.float32)


@pytest.fixture(params=[100, 10**6])
def found(request, monkeypatch):
    monkeypatch.setattr(contexts, "TOKENS_PER_SORT", request.param)
    monkeypatch.setattr(contexts, "SUBSAMPLING", 1.0)
    return Contexts.of(STREAMS, COUNTS)


def test_a_context_vector_is_the_sum_over_a_window_inside_the_sentence(found):
    expected, half = np.zeros_like(ROWS), contexts.HALF_WINDOW
    for words in map(list, {*map(tuple, SENTENCES)}):
        for here, word in enumerate(words):
            expected[word] += ROWS[words[max(0, here - half) : here + half + 1]].sum(0) - ROWS[word]
    np.testing.assert_allclose(found.sums(ROWS), expected, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("distance", contexts.DISTANCES)
def test_neighbours_are_weighed_by_ppmi(found, distance):
    marked, pairs = [[EOS, *words, EOS] for words in SENTENCES], np.zeros((SIZE, SIZE))
    met = Counter(pair for words in marked for pair in zip(words, words[distance:], strict=False))
    pairs[*zip(*met, strict=True)] = list(met.values())
    for counts, matrix in zip((pairs, pairs.T), found.neighbours[2 * distance - 2 :], strict=False):
        shares = counts.sum(0) ** 0.75 / (counts.sum(0) ** 0.75).sum()
        ratios = counts / np.maximum(np.outer(counts.sum(1), shares), 1e-9)
        np.testing.assert_allclose(matrix.toarray(), np.log(np.maximum(ratios, 1)), atol=1e-5)


def test_the_order_of_the_text_does_not_matter():
    tokens, ways = [*SPECIALS, *map(str, range(SIZE - FIRST_WORD))], []
    for streams in (STREAMS, STREAMS[::-1]):
        found = Contexts.of(streams, COUNTS)
        ways.append(refine(with_word_order(ROWS, COUNTS, found), tokens, COUNTS, found))
    np.testing.assert_allclose(*ways, atol=1e-3)
    assert ways[0].dtype == np.float32


def test_a_repeated_sentence_is_kept_once(found):
    twice = Contexts.of(STREAMS * 2, COUNTS)
    kept = sorted(map(tuple, np.split(twice.ids, twice.offsets[1:-1])))
    assert kept == sorted({*map(tuple, SENTENCES)})
    assert twice.ids.tolist() == found.ids.tolist()


@pytest.mark.parametrize("length", [2, 12, 129])
def test_guessing_words_draws_those_of_one_topic_together(monkeypatch, length):
    monkeypatch.setattr(contexts, "SUBSAMPLING", 1.0)
    random, topics = np.random.default_rng(2), np.arange(200) // 10
    drawn = random.integers(20, size=(60_000 // length, 1)) * 10
    words = FIRST_WORD + drawn + random.integers(10, size=(len(drawn), length))
    counts = np.bincount(words.ravel())
    text = Contexts.of([np.array([*each, EOS], np.int32) for each in words], counts)
    before = normalized(random.standard_normal((len(counts), 32), np.float32))

    def lead(vectors):
        cosines = vectors[FIRST_WORD:] @ vectors[FIRST_WORD:].T
        same = topics == topics[:, None]
        return cosines[same & ~np.eye(200, dtype=bool)].mean() - cosines[~same].mean()

    assert lead(sharpened(before, counts, text)) > lead(before) + 0.02


def test_the_local_mean_is_that_of_a_row_s_own_cluster():
    random = np.random.default_rng(3)
    centres = np.repeat(np.eye(16, dtype=np.float32)[:3], 900, axis=0)
    units = normalized(centres + 0.05 * random.standard_normal(centres.shape, np.float32))
    np.testing.assert_allclose(local_means(units), centres, atol=0.1)


@pytest.mark.parametrize("dim", [1, 4, 48])
def test_any_width_and_a_text_without_words_give_unit_vectors(dim):
    tokens = [*SPECIALS, *map(str, range(SIZE - FIRST_WORD))]
    rows = np.random.default_rng(4).standard_normal((SIZE, dim), np.float32)
    vectors = refine(rows, tokens, COUNTS, Contexts.of([np.array([0, EOS], np.int32)], COUNTS))
    assert np.isfinite(vectors).all()
    np.testing.assert_allclose(np.linalg.norm(vectors[vectors.any(axis=1)], axis=1), 1, atol=1e-5)


def test_names_take_less_from_their_characters_than_other_words(found):
    def cosine(first, second):
        tokens = [*SPECIALS, first, second, *map(str, range(SIZE - FIRST_WORD - 2))]
        rows = np.random.default_rng(5).standard_normal((SIZE, 48), np.float32)
        vectors = refine(rows, tokens, COUNTS, found)
        return vectors[FIRST_WORD] @ vectors[FIRST_WORD + 1]

    assert cosine("汽车", "火车") > cosine("巴黎", "巴西") + 0.1 > cosine("汽车", "香蕉") + 0.1


def test_only_han_characters_have_meanings():
    characters = Characters(["北京", "南京", "爸爸", "ab"])
    meanings = characters.meanings(np.eye(4, dtype=np.float32), np.ones(4))
    shared = 0.5**0.5
    assert dict(zip(characters.listed, meanings.tolist(), strict=True)) == {
        "京": pytest.approx([shared, shared, 0, 0]),
        "北": [1, 0, 0, 0],
        "南": [0, 1, 0, 0],
        "爸": [0, 0, 1, 0],
    }


@pytest.mark.parametrize("spell", ["{0}{0}", "老{0}", "stem{1}ing"])
def test_derived_words_come_to_answer_analogies_and_chance_spellings_stay(spell):
    random, many = np.random.default_rng(1), 40
    names = [(chr(0x4E10 + n), chr(97 + n // 7) + chr(97 + n % 7)) for n in range(many)]
    bases = [f"stem{letters}" if "stem" in spell else han for han, letters in names]
    tokens = [*SPECIALS, *bases, *(spell.format(*name) for name in names)]
    own, move, noise = (normalized(random.standard_normal((n, 64))) for n in (many, 1, many))
    made = own + 0.8 * move + 2 * noise
    made[0] = noise[0] - 0.2 * own[0] - 0.2 * move[0]  # It only looks derived.
    before = normalized(np.vstack([np.zeros((FIRST_WORD, 64)), own, made])).astype(np.float32)
    after = normalized(before + Derivations(before, tokens, np.full(len(tokens), 9)).of(before))

    def answer_cosine(vectors):
        bases, words = np.split(vectors[FIRST_WORD:], 2)
        return np.mean(np.sum(normalized(words[1:-1] - bases[1:-1] + bases[2:]) * words[2:], 1))

    assert answer_cosine(after) > answer_cosine(before) + 0.2
    stay = slice(FIRST_WORD + many + 1)
    np.testing.assert_allclose(after[stay], before[stay], atol=1e-6)

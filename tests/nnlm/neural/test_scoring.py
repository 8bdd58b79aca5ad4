from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.nn import functional as F

from nnlm.ids.ends import UNKNOWN_WORD, word_ends
from nnlm.ids.special import BOS, FIRST_WORD, UNK
from nnlm.neural.pointer import POINTER_REACH
from nnlm.neural.scoring import NeuralScorer
from nnlm.neural.shape import Shape
from nnlm.neural.softmax import Sampler
from nnlm.neural.table import PairTable
from nnlm.neural.weights import build_network, save_network
from nnlm.store.location import Location
from tests.nnlm.neural.toy import WORDS, toy_stream

PARTS = {"preset": "default", "character_rows": 32, "pointer": True}
TOKENS = pa.array(f"w{n}" for n in range(FIRST_WORD + WORDS))
SHAPES = {
    "default": {**PARTS, "context": 50, "bands": 3},
    "deep": {**PARTS, "context": 41, "layers": 7, "bands": 1},
    "beyond the pointer": {**PARTS, "context": 140},
    "short window": {**PARTS, "context": 3, "layers": 3},
    "narrow input": {**PARTS, "context": 50, "bands": 3, "narrow": True},
    "pairs": {**PARTS, "context": 3, "narrow": True, "pair_rows": 512},
    "first release": {"preset": "default", "context": 50},
    "bengio": {"preset": "bengio", "context": 4},
    "direct": {"preset": "bengio", "context": 4, "direct": True},
    "tutorial": {"preset": "tutorial", "context": 2},
}


def random_model(path, name):
    sizes = {"vocab_size": FIRST_WORD + WORDS, "embedding_dim": 8, "hidden_dim": 12}
    network = build_network(Shape(**SHAPES[name], **sizes))
    network.adapt(TOKENS, torch.randint(1000, (FIRST_WORD + WORDS,)).double())
    for weight in [*network.parameters(), *(table.weight for table in network.tables().values())]:
        weight.data.copy_(torch.normal(0, 0.3, weight.shape).half())
    save_network(network, Location.parse(path))
    return network, NeuralScorer(Location.parse(path))


@pytest.fixture(params=SHAPES)
def model(request, tmp_path):
    return random_model(tmp_path, request.param)


def test_predictions_sum_to_one_and_equal_the_scores(model):
    _, scorer = model
    stream = toy_stream(150)
    predicted = []
    for place in np.flatnonzero(stream != BOS):
        log_probs = scorer.next_log_probs(stream[:place])
        assert log_probs[BOS] == -np.inf
        assert np.exp(log_probs).sum() == pytest.approx(1, abs=1e-5)
        predicted.append(log_probs[stream[place]])
    np.testing.assert_allclose(scorer.log_probs(stream), predicted, atol=1e-4)


def unknown_words(words):
    unknown = np.zeros(len(words), UNKNOWN_WORD)
    unknown["key"], unknown["spelling"] = [hash(word) % 2**63 for word in words], -9
    unknown["first"], unknown["last"] = word_ends(pa.array(words)).T
    return unknown


def test_unk_is_the_sum_over_all_unknown_words_and_a_repeated_one_is_cheap(model):
    network, scorer = model
    stream, before = np.array([BOS, 5, UNK, 6, UNK, 7, UNK, 5, UNK]), ["张三", "李四", "张三"]
    probs = {
        word: np.exp(scorer.log_probs(stream, unknown=unknown_words([*before, word]))[-1])
        for word in ("张三", "李四", "王五", "赵六")
    }
    # Each is less its spelling, so a new word's is the share of all new ones.
    new, repeats = probs["王五"], probs["张三"] + probs["李四"] - 2 * probs["王五"]
    predicted = np.exp(scorer.next_log_probs(stream[:-1], unknown_words(before)))
    assert predicted.sum() == pytest.approx(1, abs=1e-5)
    assert predicted[UNK] == pytest.approx(new + repeats * np.exp(-9), rel=1e-4)
    assert probs["赵六"] == pytest.approx(new, rel=1e-5)
    if network.shape.character_rows and network.shape.context > 6:
        assert probs["张三"] > 100 * new


def test_an_unknown_word_is_read_by_its_first_and_last_characters(tmp_path):
    _, scorer = random_model(tmp_path, "default")
    first, alike, other = (
        scorer.log_probs(np.array([BOS, UNK, 5]), unknown=unknown_words([word]))[-1]
        for word in ("张小姐", "张大姐", "张先生")
    )
    assert first == alike != other


def test_a_pair_keeps_its_row_when_its_words_get_other_ids():
    table, order = PairTable(4096, 1, len(TOKENS)).eval(), torch.randperm(WORDS) + FIRST_WORD
    table.weight[:, 0], order = torch.arange(4096), torch.cat([torch.arange(FIRST_WORD), order])
    ids = F.pad(torch.cartesian_prod(*[torch.arange(FIRST_WORD, 23)] * 2), (0, 1))
    table.adapt(TOKENS)
    before = table.before(ids)
    table.adapt(TOKENS.take(order.numpy()))
    assert torch.equal(table.before(order.argsort()[ids]), before)
    assert len(before.unique()) > 0.9 * len(ids)


def test_a_word_beyond_the_pointers_reach_still_comes_from_a_cache(tmp_path):
    network, _ = random_model(tmp_path, "beyond the pointer")
    seen, unseen = ([*[BOS] * 11, first, *[5] * POINTER_REACH, 9] for first in (9, 8))
    cached = network.read(torch.tensor([seen, unseen])).cached
    assert cached[0] > 0
    assert cached[1] == 0


@pytest.mark.parametrize("name", ["default", "deep", "narrow input", "pairs", "bengio"])
def test_training_with_every_candidate_sees_the_exact_probabilities(tmp_path, name):
    network, scorer = random_model(tmp_path, name)
    stream, context = toy_stream(300), network.shape.context
    is_rare = network.bands.of_word.numpy() > 0 if network.bands else np.zeros(len(TOKENS), bool)
    samplers = [
        Sampler(np.ones(len(TOKENS)), among, 1000, torch.device("cpu"))
        for among in (~is_rare, is_rare)
        if among.any()
    ]
    ids = torch.tensor(np.pad(stream, (context, 0), constant_values=BOS)).long()[None]
    found = network(ids, [sampler.draw(torch.tensor(0.5).double()) for sampler in samplers])
    expected = scorer.log_probs(stream)
    np.testing.assert_allclose(found[0].detach()[stream != BOS], expected, atol=1e-4)


def test_a_probability_does_not_change_when_later_tokens_do(model):
    _, scorer = model
    stream = toy_stream(300)
    for cut in (2, 63, 64, 65, 200):
        changed = np.concatenate([stream[:cut], toy_stream(100, seed=cut)[1:]])
        shared = np.count_nonzero(stream[:cut] != BOS)
        found, expected = scorer.log_probs(changed), scorer.log_probs(stream)
        np.testing.assert_allclose(found[:shared], expected[:shared], atol=1e-5)


def test_no_window_crosses_a_document(model):
    _, scorer = model
    first, second = toy_stream(100), toy_stream(90, seed=1)
    together = scorer.log_probs(np.concatenate([first, second]))
    np.testing.assert_allclose(together[100:], scorer.log_probs(second), atol=1e-5)


def test_the_window_is_bounded(model):
    network, scorer = model
    text, context = np.random.default_rng(0).integers(3, 8, 200), network.shape.context
    changed = np.concatenate([[9] * 100, text[100:]])
    found, expected = (scorer.log_probs(np.append(BOS, t)) for t in (changed, text))
    np.testing.assert_allclose(found[100 + context :], expected[100 + context :], atol=1e-5)
    assert found[100] != expected[100]


def test_chosen_targets_of_a_long_text_score_as_in_the_whole(tmp_path):
    _, scorer = random_model(tmp_path, "default")
    stream = toy_stream(10_000)
    chosen = (np.random.default_rng(0).random(len(stream)) < 0.01) & (stream != BOS)
    chosen[4000:8300] = False
    whole = scorer.log_probs(stream)
    np.testing.assert_allclose(
        scorer.log_probs(stream, chosen), whole[chosen[stream != BOS]], atol=1e-5
    )
    assert len(scorer.log_probs(stream[:0])) == len(scorer.log_probs(stream[:1])) == 0


@pytest.mark.parametrize("name", ["bengio", "direct", "tutorial"])
def test_the_classic_presets_follow_their_equations(tmp_path, name):
    network, scorer = random_model(tmp_path, name)
    weights = {key: value.numpy() for key, value in network.state_dict().items()}
    x = weights["words.weight"][[BOS, BOS, BOS, 7][-network.shape.context :]].ravel()
    h = weights["hidden.0.bias"] + weights["hidden.0.weight"] @ x
    h = np.maximum(h, 0) if name == "tutorial" else np.tanh(h)
    u, w = np.split(weights["outputs.weight"], [len(h)], axis=1)
    y = weights["bias.weight"][:, 0] + u @ h + (w @ x if name == "direct" else 0)
    y[BOS] = -np.inf
    found = np.exp(scorer.next_log_probs(np.array([BOS, 9, BOS, 7])))
    np.testing.assert_allclose(found, np.exp(y) / np.exp(y).sum(), rtol=1e-4)


def test_a_narrow_input_equals_a_whole_one_without_the_third_word_and_the_slow_bag(tmp_path):
    narrow, scorer = random_model(tmp_path / "narrow", "narrow input")
    weights, whole = narrow.state_dict(), build_network(replace(narrow.shape, narrow=False))
    last, second_last, fast_bag = weights["first.weight"].chunk(3, 1)
    unread = torch.zeros_like(last)
    weights["first.weight"] = torch.cat([last, second_last, unread, fast_bag, unread], 1)
    whole.load_state_dict(weights)
    save_network(whole, Location.parse(tmp_path))
    stream = toy_stream(200)
    expected = NeuralScorer(Location.parse(tmp_path)).log_probs(stream)
    np.testing.assert_allclose(scorer.log_probs(stream), expected, atol=1e-5)


def test_stored_weights_keep_their_meaning(tmp_path):
    """Other figures would change what users' models say, which needs a new format version."""
    shape = Shape(preset="default", vocab_size=20, context=40, embedding_dim=8, hidden_dim=12)
    network = build_network(shape)
    for number, (_, weight) in enumerate(sorted(network.state_dict().items())):
        weight.copy_(0.5 * (torch.arange(weight.numel()) * 0.7 + number).sin().view_as(weight))
    network.rarity.copy_(torch.linspace(10, 200, 20))
    save_network(network, Location.parse(tmp_path))
    stream = np.array([BOS, *(3 + n * n % 17 for n in range(60))], np.int32)
    found = NeuralScorer(Location.parse(tmp_path)).log_probs(stream)
    expected = [-2.6615, -9.0124, -8.9823, -0.5546, -0.6411]
    np.testing.assert_allclose(found[[0, 1, 5, 20, 59]], expected, atol=1e-3)

"""Training in this process, on one rank. Several ranks are in `tests/jobs/test_train_ranks.py`."""

import numpy as np
import pytest
import torch

from nnlm.errors import NnlmError
from nnlm.ids.special import BOS, FIRST_WORD
from nnlm.neural import budget
from nnlm.neural import plan as planning
from nnlm.neural import weights as stored
from nnlm.neural.classic import ClassicNetwork
from nnlm.neural.plan import make_plan, tier_of
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.scoring import NeuralScorer
from nnlm.neural.state import read_checkpoint
from nnlm.neural.table import Table
from nnlm.neural.training import train
from nnlm.settings.models import ModelSettings, TrainSettings
from nnlm.store.tables import read_parquet
from tests.nnlm.neural.toy import SMALL, WORDS, toy_job, toy_stream, weights_of

TEXT, VALID = toy_stream(8000), toy_stream(500, seed=1)


def trained(job, *progress):
    train(job, ProcessGroup(torch.device("cpu")), *progress)
    return job.outcome.read_json()


def perplexity(job, stream):
    return np.exp(-NeuralScorer(job.folder).log_probs(stream).mean())


@pytest.mark.parametrize("preset", ["default", "bengio", "tutorial"])
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_every_preset_learns_and_reports_its_exact_perplexity(tmp_path, preset, precision):
    model = {"preset": preset, "embedding_dim": 32, "hidden_dim": 32}
    settings = {"epochs": 6, "candidates": 30, "dropout": 0.1, "precision": precision}
    job = toy_job(tmp_path, TEXT, VALID, model=model, **settings)
    facts = trained(job)
    assert facts["valid_perplexity"] == pytest.approx(perplexity(job, VALID), rel=1e-4)
    assert facts["valid_perplexity"] < 8
    curve = read_parquet(job.folder / "loss.parquet").drop_null()
    assert curve["epoch"].to_pylist() == [1, 2, 3, 4, 5, 6]
    vectors = np.load(f"{job.folder}/vectors.npy")
    assert vectors.shape == (FIRST_WORD + WORDS, 32) and vectors.dtype == np.float32


def test_one_token_is_enough_to_train_on(tmp_path):
    job = toy_job(tmp_path, np.array([BOS, 5]), epochs=2)
    assert trained(job)["valid_perplexity"] is None
    assert np.isfinite(np.load(f"{job.folder}/vectors.npy")).all()


def test_overfitting_stops_early_and_keeps_the_best_weights(tmp_path):
    noise, other = np.random.default_rng(0).integers(FIRST_WORD, WORDS, (2, 600))
    job = toy_job(tmp_path, noise, other, epochs=100, dropout=0.0, batch_size=128)
    facts = trained(job)
    measured = read_parquet(job.folder / "loss.parquet")["valid_perplexity"].drop_null().to_numpy()
    assert facts["epochs"] < 50
    assert perplexity(job, other) == pytest.approx(measured.min(), rel=1e-4)
    assert measured[-1] > measured.min()


def test_a_time_budget_ends_training_with_a_validated_model(tmp_path):
    facts = trained(toy_job(tmp_path, TEXT, VALID, epochs=100_000, max_minutes=0.01))
    assert facts["epochs"] < 1000 and facts["valid_perplexity"] < 70
    assert facts["cut_from_epochs"] == 100_000


def test_a_larger_budget_buys_epochs_and_size_as_far_as_the_text_can_use_them(tmp_path):
    job = toy_job(tmp_path, TEXT, model={})

    def chosen(tokens, operations, **model):
        changes = {"shards": {"train": {"a": [tokens]}}, "model": ModelSettings(**model)}
        return budget.choose(job.model_copy(update=changes), 100_000, operations)

    assert chosen(10**9, 1e13) == ("small", 1)
    assert chosen(10**9, 1e16) == ("medium", 1)
    assert chosen(10**9, 1e20) == ("large", budget.MOST_EPOCHS_FACTOR)
    assert chosen(10**4, 1e20)[0] == chosen(10**9, 1e20, embedding_dim=64)[0] == "small"
    assert chosen(10**9, 1e13, size="large") == ("large", 1)


def test_a_resumed_run_keeps_what_its_budget_chose(tmp_path, monkeypatch):
    job = toy_job(tmp_path, TEXT, VALID, max_minutes=60, checkpoint_minutes=0.0)
    with pytest.raises(StopIteration):
        trained(job, lambda *_: next(iter(())))
    monkeypatch.setattr(budget, "operations_per_second", lambda *_, **__: 1.0)
    facts = trained(job)
    assert facts["epochs"] > tier_of(8000).epochs and facts["cut_from_epochs"] is None


def test_the_large_size_has_about_a_hundred_million_weights():
    plan = make_plan(ModelSettings(size="large"), TrainSettings(), vocab_size=110_000, tokens=10**9)
    with torch.device("meta"):
        weights = stored.build_network(plan.shape).state_dict().values()
    assert 90e6 < sum(weight.numel() for weight in weights) < 115e6


@pytest.mark.parametrize("preset", ["default", "bengio", "tutorial"])
def test_divergence_publishes_nothing(tmp_path, preset):
    model = SMALL | {"preset": preset}
    job = toy_job(tmp_path, TEXT, model=model, learning_rate=1000.0, checkpoint_minutes=0.0)
    with pytest.raises(NnlmError, match=r"diverged.*train.learning_rate"):
        trained(job)
    assert not job.folder.exists() and not job.outcome.exists()
    if job.checkpoint.exists():
        assert all(
            t.isfinite().all() for t in read_checkpoint(job.checkpoint)[1]["network"].values()
        )


@pytest.mark.parametrize("reviews", [1, 2, 5])
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, reviews):
    settings = {"epochs": 3, "batch_size": 256, "dropout": 0.3, "candidates": 20}
    whole = toy_job(tmp_path / "whole", TEXT, VALID, **settings)
    broken = toy_job(tmp_path / "broken", TEXT, VALID, checkpoint_minutes=0.0, **settings)
    chances = iter(range(reviews - 1))
    with pytest.raises(StopIteration):
        trained(broken, lambda *_: next(chances))
    assert trained(broken)["valid_perplexity"] == trained(whole)["valid_perplexity"]
    torch.testing.assert_close(weights_of(broken), weights_of(whole), rtol=0, atol=0)


@pytest.mark.parametrize("paired", [False, True])
def test_a_warm_start_matches_words_by_token(tmp_path, monkeypatch, paired):
    if paired:
        for name, value in {"AMPLE_TOKENS": 0, "PAIRED_FROM": 0, "PAIR_ROWS": 512}.items():
            monkeypatch.setattr(planning, name, value)
    first = toy_job(tmp_path / "first", TEXT, VALID, epochs=2 if paired else 4)
    reached = trained(first)["valid_perplexity"]
    assert not paired or weights_of(first)["pairs.weight"].any()
    words = ["new", *(f"w{n}" for n in reversed(range(WORDS)))]
    text, valid = (np.where(s < FIRST_WORD, s, 2 * FIRST_WORD + WORDS - s) for s in (TEXT, VALID))
    idle = {"model": {}, "epochs": 1, "learning_rate": 1e-9}
    second = toy_job(tmp_path / "second", text, valid, words=words, **idle)
    second.warm_model, second.warm_vocab = first.folder, first.vocab
    assert trained(second)["valid_perplexity"] == pytest.approx(reached, rel=0.02)

    wider = toy_job(tmp_path / "wider", TEXT, model=SMALL | {"hidden_dim": 24})
    wider.warm_model, wider.warm_vocab = first.folder, first.vocab
    with pytest.raises(NnlmError, match=r"model.hidden_dim=16"):
        trained(wider)


@pytest.mark.parametrize("banded", [(True, False), (False, True), (True, True)])
def test_a_warm_start_follows_a_vocabulary_that_gains_or_loses_bands(tmp_path, monkeypatch, banded):
    earlier, found = {}, []
    for name, has_bands in zip("ab", banded, strict=True):
        monkeypatch.setattr(planning, "BANDED_FROM", 0 if has_bands else 100)
        monkeypatch.setattr(planning, "HEAD_WORDS", 16 if earlier else 8)
        job = toy_job(tmp_path / name, TEXT, VALID, epochs=2).model_copy(update=earlier)
        found.append(trained(job)["valid_perplexity"])
        assert bool(stored.load_shape(job.folder).bands) == has_bands
        earlier = {"warm_model": job.folder, "warm_vocab": job.vocab}
    assert found[1] < 0.8 * found[0]


class NestedNetwork(ClassicNetwork):
    """Its queries also get a row of a table that lies inside another module."""

    def __init__(self, shape, dropout):
        super().__init__(shape, dropout)
        self.inner = torch.nn.Sequential(Table(torch.zeros(shape.vocab_size, shape.hidden_dim)))

    def read(self, ids, unknown=None):
        reading, last = super().read(ids), ids[:, self.shape.context - 1 : -1].flatten()
        return reading._replace(queries=reading.queries + self.inner(last))


def test_a_table_inside_a_submodule_is_trained_counted_and_warm_started(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "ClassicNetwork", NestedNetwork)
    model = SMALL | {"preset": "bengio"}
    first = toy_job(tmp_path / "first", TEXT, model=model, epochs=1)
    facts, weights = trained(first), weights_of(first)
    assert weights["inner.0.weight"][FIRST_WORD:].any()
    assert facts["parameters"] == sum(weight.numel() for weight in weights.values())

    words = [*(f"w{n}" for n in range(WORDS)), "new"]
    idle = {"epochs": 1, "learning_rate": 1e-12}
    second = toy_job(tmp_path / "second", TEXT, model=model, words=words, **idle)
    second.warm_model, second.warm_vocab = first.folder, first.vocab
    trained(second)
    torch.testing.assert_close(weights_of(second)["inner.0.weight"][:-1], weights["inner.0.weight"])


def test_the_tutorial_preset_has_the_classroom_settings():
    plan = make_plan(ModelSettings(preset="tutorial"), TrainSettings(), vocab_size=99, tokens=10**6)
    assert (plan.shape.context, plan.shape.embedding_dim, plan.shape.hidden_dim) == (2, 128, 128)
    assert (plan.epochs, plan.learning_rate, plan.plain_sgd, plan.dropout) == (20, 0.001, True, 0)


def test_small_corpora_get_epochs_and_dropout_and_large_ones_a_single_pass():
    small, large = (
        make_plan(ModelSettings(), TrainSettings(), vocab_size=10**4, tokens=n)
        for n in (10**6, 10**9)
    )
    assert small.epochs > 1 and small.dropout > 0
    assert large.epochs == 1 and large.dropout == 0 and large.batch_size > small.batch_size
    assert large.shape.narrow and not small.shape.narrow
    assert large.shape.pair_rows and not small.shape.pair_rows
    often = make_plan(ModelSettings(), TrainSettings(epochs=3), vocab_size=10**4, tokens=10**9)
    assert not often.shape.pair_rows

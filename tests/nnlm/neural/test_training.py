"""Training in this process, on one rank. Several ranks are in `tests/jobs/test_train_ranks.py`."""

import numpy as np
import pytest
import torch

from nnlm.errors import NnlmError
from nnlm.ids.special import BOS, FIRST_WORD
from nnlm.neural import network
from nnlm.neural.plan import make_plan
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


def test_a_warm_start_matches_words_by_token(tmp_path):
    first = toy_job(tmp_path / "first", TEXT, VALID, epochs=4)
    reached = trained(first)["valid_perplexity"]
    words = ["new", *(f"w{n}" for n in reversed(range(WORDS)))]
    text, valid = (np.where(s < FIRST_WORD, s, 2 * FIRST_WORD + WORDS - s) for s in (TEXT, VALID))
    idle = {"model": SMALL | {"hidden_dim": None}, "epochs": 1, "learning_rate": 1e-9}
    second = toy_job(tmp_path / "second", text, valid, words=words, **idle)
    second.warm_model, second.warm_vocab = first.folder, first.vocab
    assert trained(second)["valid_perplexity"] == pytest.approx(reached, rel=0.02)

    wider = toy_job(tmp_path / "wider", TEXT, model=SMALL | {"hidden_dim": 24})
    wider.warm_model, wider.warm_vocab = first.folder, first.vocab
    with pytest.raises(NnlmError, match=r"model.hidden_dim=16"):
        trained(wider)


class NestedNetwork(network.ClassicNetwork):
    """Its queries also get a row of a table that lies inside another module."""

    def __init__(self, shape, dropout):
        super().__init__(shape, dropout)
        self.inner = torch.nn.Sequential(Table(torch.zeros(shape.vocab_size, shape.hidden_dim)))

    def read(self, ids):
        reading, last = super().read(ids), ids[:, self.shape.context - 1 : -1].flatten()
        return reading._replace(queries=reading.queries + self.inner(last))


def test_a_table_inside_a_submodule_is_trained_counted_and_warm_started(tmp_path, monkeypatch):
    monkeypatch.setattr(network, "ClassicNetwork", NestedNetwork)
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

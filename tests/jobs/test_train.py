"""The `windows` and `train` stages inside the pipeline."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from jobs.stages import windows
from nnlm.errors import NnlmError
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS, EOS
from nnlm.neural.windows import list_row_groups, read_row_group
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import Encoded, Evaluation
from tests.nnlm.neural.toy import toy_stream

TEXT = " ".join("\n" if word <= EOS else f"w{word}" for word in toy_stream(6000))
SMALL = {"text__tokenizer": "whitespace", "model__embedding_dim": 16, "model__hidden_dim": 16}


def test_context_reaches_back_through_short_shards(cluster, tmp_path):
    folder, shards = Location.parse(tmp_path), []
    for index, ids in enumerate([[10, 11, 12, 13, 14], [15], [16], [17, 18]]):
        opens = np.array([index == 0])
        text = Sentences(np.int32(ids), np.array([0, len(ids)]), np.array([0]), opens)
        text.write(folder / f"{index}.arrow")
        shards.append({"file": f"{index}.arrow", "tokens": len(ids), "sentences": 1})
    encoded = Built(folder, Encoded(shards={"train": shards, "valid": []}), "", 0)
    work = SimpleNamespace(
        settings=Settings.from_keys({"model.context": 7}),
        folder=folder / "windows",
        cluster=cluster,
    )
    written = windows.build(work, encoded, None).shards
    ids, targets = read_row_group(list_row_groups(work.folder, written["train"])[-1])
    assert ids[0, :11].tolist() == [13, 14, EOS, 15, EOS, 16, EOS, 17, 18, EOS, BOS]
    assert ids[targets].tolist() == [17, 18, EOS]
    assert (sum(map(sum, written["train"].values())), written["valid"]) == (13, {})


def test_a_nightly_run_starts_from_its_own_last_model(build, tmp_path):
    nightly = {"out": tmp_path / "out", "train__warm_start": str(tmp_path / "out"), **SMALL}
    first = build(TEXT, "train", **nightly)
    assert first.vectors("nnlm").shape == (len(first.table("vocab").to_table()), 16)
    before = first.table("vocab").to_table()["token"].to_pylist()

    second = build(TEXT + "\nnew words" * 30, "train", train__learning_rate=1e-9, **nightly)
    assert second.table("vocab").to_table()["token"].to_pylist() != before
    assert (
        second.predict("w10", model="nnlm", k=1)[0][0]
        == first.predict("w10", model="nnlm", k=1)[0][0]
    )


@pytest.fixture(scope="module")
def trained(build, tmp_path_factory):
    """`trained(only, **settings)` runs again on an output that has both language models."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "text.txt").write_text(TEXT)

    def trained(only, **settings):
        return build(folder / "text.txt", only, out=folder / "out", **SMALL | settings)

    trained.output, trained.first = folder / "out", trained("train,ngram_lm")
    return trained


def test_a_warm_start_from_nowhere_is_refused_though_there_is_a_model(trained, tmp_path):
    with pytest.raises(NnlmError, match="nowhere"):
        trained("train", train__warm_start=str(tmp_path / "nowhere"))


def test_a_run_that_does_not_train_needs_no_model_to_start_from(trained, tmp_path):
    run = trained("vocab", train__warm_start=str(tmp_path / "nowhere"))
    assert "vocab" in run.stages and "train" not in run.stages


def test_only_another_model_to_start_from_is_a_reason_to_train(trained, tmp_path):
    trained("train")
    (tmp_path / "link").symlink_to(trained.output)
    for own in (trained.output, trained.output / "latest", tmp_path / "link"):
        assert trained("train", train__warm_start=str(own)).events.reasons == {}
    other = str(shutil.copytree(trained.output / "latest", tmp_path / "other"))
    reasons = trained("train", train__warm_start=other).events.reasons
    assert reasons["train"] == "train.warm_start was added"
    assert trained("train", train__warm_start=other).events.reasons == {}


def test_the_weight_is_fitted_whenever_a_run_holds_both_models(trained):
    trained("train,ngram_lm")
    run = trained("arpa", ngram__order=1)
    assert list(run.events.reasons) == ["ngrams", "ngram_lm", "arpa", "evaluate"]
    weight = run.stages.need(Evaluation).result.mix_weight
    assert weight != trained.first.stages.need(Evaluation).result.mix_weight
    assert run.language_model("mix").scorer.weight == weight

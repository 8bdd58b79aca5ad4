"""Runs side by side: `nnlm compare`, `nnlm runs` and the gate's `max_regression`."""

import json
import math
import re
import shutil

import pytest
from typer.testing import CliRunner

import nnlm
from flows.cli import app
from flows.demo import write_demo_corpus
from nnlm.errors import NnlmError

GATE = {"gate__max_regression": 0.02}
NEURAL = {"model__embedding_dim": 16, "model__hidden_dim": 16, "train__epochs": 1}


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def compare(*arguments):
    return json.loads(command("compare", *arguments, "--json").stdout)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("comparing")
    write_demo_corpus(folder / "all.txt")
    lines = (folder / "all.txt").read_text("utf-8").splitlines(keepends=True)
    (folder / "news.txt").write_text("".join(lines[:1200]), "utf-8")
    (folder / "new.txt").write_text("".join(lines[1300:1360]), "utf-8")
    (folder / "dict.txt").write_text("经济发展 9000\n本报讯 9000\n的是 90000\n了一 90000", "utf-8")
    (folder / "stop.txt").write_text("的\n了\n，\n。\n", "utf-8")
    return folder


@pytest.fixture(scope="module")
def news(build, folder):
    def news(out, only="ngram_lm", **settings):
        return build(folder / "news.txt", only, out=out, **{"input__holdout": 0.2} | settings)

    return news


@pytest.fixture(scope="module")
def outputs(news, folder):
    changes = {
        "plain": {},
        "small": {"vocab__max_size": 20},
        "char": {"text__tokenizer": "char"},
        "dict": {"text__user_dict": str(folder / "dict.txt")},
        "stop": {"text__stopwords": str(folder / "stop.txt")},
    }
    for name, settings in changes.items():
        news(folder / name, **settings)
    return {name: folder / name for name in changes}


def test_a_given_text_is_scored_by_each_run_in_order(outputs, folder):
    places = [outputs["small"], nnlm.load(outputs["plain"]).published.folder, outputs["char"]]
    rows = compare(*places, "--text", folder / "new.txt")
    assert [row["output"] for row in rows] == list(map(str, places))
    chars = len("".join((folder / "new.txt").read_text("utf-8").split()))
    for row in rows:
        log10_prob = nnlm.load(row["output"]).score_file(folder / "new.txt")["log10_prob"]
        assert row["bits_per_char"] == pytest.approx(-log10_prob * math.log2(10) / chars)
    assert rows[0]["bits_per_char"] > rows[1]["bits_per_char"]


@pytest.mark.parametrize("other", ["small", "char", "dict"])
def test_with_no_text_the_runs_score_one_that_none_trained_on(outputs, folder, other):
    pair = outputs[other], outputs["plain"]
    held_out, new = compare(*pair), compare(*pair, "--text", folder / "new.txt")
    assert held_out[0]["chars"] == held_out[1]["chars"] > 2000
    # A model takes about half the bits for a text that it has seen.
    ratios = [rows[0]["bits_per_char"] / rows[1]["bits_per_char"] for rows in (held_out, new)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.05)


def test_what_cannot_be_compared_is_said(outputs, folder, tmp_path):
    pair = outputs["plain"], outputs["stop"]
    assert "text.stopwords" in command("compare", *pair, "--text", folder / "new.txt").stderr
    with pytest.raises(NnlmError, match=r"text\.stopwords.*--text"):
        command("compare", *pair)
    shutil.copytree(outputs["plain"] / "latest", tmp_path / "copy")
    with pytest.raises(NnlmError, match=r"copy of a run.*--text"):
        command("compare", tmp_path / "copy", outputs["small"])


@pytest.mark.parametrize(
    ("change", "where"), [("user_dict", "the same text"), ("tokenizer", "each run's own held-out")]
)
def test_the_gate_passes_other_tokens_and_refuses_a_worse_model(
    news, folder, tmp_path, change, where
):
    settings = {"input__holdout": 0.04, **GATE}
    other = {f"text__{change}": str(folder / "dict.txt") if change == "user_dict" else "char"}
    news(tmp_path, **other, **settings)
    assert news(tmp_path, **settings).outcome.is_latest
    with pytest.raises(NnlmError, match=f"bits per character on {where}"):
        news(tmp_path, ngram__smoothing="add-k", ngram__k=50.0, **other, **settings)
    listed = command("runs", tmp_path).stdout
    assert "bits/char" in listed and "perplexity" not in listed


def test_the_gate_sees_through_a_small_vocabulary_and_names_stop_words(news, folder, tmp_path):
    news(tmp_path, **GATE)
    with pytest.raises(NnlmError, match="bits per character on the same text"):
        news(tmp_path, vocab__max_size=20, **GATE)
    with pytest.raises(NnlmError, match=r"text\.stopwords has changed, so .* not score the same"):
        news(tmp_path, text__stopwords=str(folder / "stop.txt"), **GATE)


def test_the_gate_judges_a_neural_model_by_plain_arithmetic(news, folder, tmp_path):
    def night(**settings):
        given = {"input__test": str(folder / "new.txt"), "vocab__max_size": 2000}
        return news(tmp_path, "train", **NEURAL, **given, **settings)

    def bits(run):
        return run.score_file(folder / "new.txt")["bits_per_char"]

    before = bits(night())
    with pytest.raises(NnlmError, match="The nnlm model rose") as refusal:
        night(train__learning_rate=1e-6, gate__max_regression=0.0)
    after = bits(nnlm.load(re.search(r"The run is in (.*)\. To", str(refusal.value))[1]))
    assert f"from {before:.3f} to {after:.3f} bits" in str(refusal.value)
    with pytest.raises(NnlmError, match="The nnlm model rose"):
        night(train__learning_rate=1e-6, gate__max_regression=after / before - 1.001)
    passed = night(train__learning_rate=1e-6, gate__max_regression=after / before - 0.999)
    assert bits(passed) == after

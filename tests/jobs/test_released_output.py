"""An output as the first release stored it, with the answers that the release gave about it.

Its settings name every file through /proc/self/cwd, so it is at home in any working folder.
"""

import json
import tarfile
from pathlib import Path

import pytest

import nnlm
from nnlm.store import results
from tests.operations.processes import run_nnlm

HERE = "/proc/self/cwd"


@pytest.fixture
def answers(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("answers.json").read_text("utf-8"))


def same(ranking):
    return [(word, *(pytest.approx(x, rel=1e-4) for x in numbers)) for word, *numbers in ranking]


def assert_answers(run, answers):
    for model, ranking in answers["predict"].items():
        assert run.predict("老师今天在北京买", model, 4) == same(ranking)
    for vectors, ranking in answers["similar"].items():
        assert run.similar("北京", vectors, 3) == same(ranking)
    assert run.count("在 北京") == answers["count"]
    assert run.cooccurrences("北京", 3) == same(answers["cooccurrences"])
    perplexity = run.score_file("corpus.txt")["perplexity_in_vocab"]
    assert perplexity == pytest.approx(answers["perplexity_in_vocab"], rel=1e-4)
    assert run.evaluate("svd")[0]["score"] == answers["evaluate"]
    assert {name: run.table(name).count_rows() for name in answers["rows"]} == answers["rows"]


def test_it_opens_whole(answers):
    run = nnlm.load("out")
    assert_answers(run, answers)
    for kind in results.Result.__subclasses__():
        run.stages.find(kind)  # Fails on a newer field that has no default.
    for name in ("arpa/model.arpa", "export/svd.txt"):
        run.export(name)
    assert Path("export/svd.txt").read_bytes() == Path("out/latest/export/svd.txt").read_bytes()
    assert Path("arpa/model.arpa").read_bytes() == Path("out/latest/arpa/model.arpa").read_bytes()
    assert "only sizes were compared" in run_nnlm("verify", "out")
    assert run.published.id in run_nnlm("runs", "out")


def test_it_takes_a_new_run_that_starts_from_its_model_and_rolls_back(answers):
    first = nnlm.load("out").published
    job = ["job", f"{HERE}/corpus.txt", "-c", f"{HERE}/settings.toml", "-o", "out"]
    idle = ["--set=train.warm_start=out", "--set=train.learning_rate=1e-12"]
    run_nnlm(*job, *idle, "--set=ngram.order=2", "--set=gate.max_regression=1.0")
    second = nnlm.load("out").published
    for stage in ("vocab", "encode"):
        assert second.builds[stage] == first.builds[stage]
    assert second.builds["train"] != first.builds["train"]
    ranking = nnlm.load("out").predict("老师今天在北京买", "nnlm", 4)
    assert ranking == same(answers["predict"]["nnlm"])
    assert second.stages.need(results.NgramModel).result.order == 2
    run_nnlm("rollback", "out")
    run_nnlm("clean", "out", "--keep=1")
    assert_answers(nnlm.load("out"), answers)

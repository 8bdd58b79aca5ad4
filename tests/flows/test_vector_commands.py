import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from flows.cli import app

TEXT = "我 爱 北京 。\n我 爱 上海 。\n你 去 北京 。\n你 去 上海 。\n他 吃 苹果\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    (folder / "pairs").write_text("北京 上海 9\n北京 苹果 1\n北京 香蕉 1\n", encoding="utf-8")
    (folder / "analogies").write_text(": verbs\n我 爱 你 去\n", encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def run(build, folder):
    settings = {"text__tokenizer": "whitespace", "input__holdout": 0, "vocab__min_count": 1}
    pairs = str(folder / "pairs")
    return build(TEXT, "svd,evaluate", out=folder / "out", evaluate__similarity=pairs, **settings)


@pytest.fixture(scope="module")
def ask(run, folder):
    def ask(command, *arguments, stdin=None):
        words = [command, str(folder / "out"), *map(str, arguments)]
        result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return ask


def test_rankings(ask, run):
    assert ask("similar", "北京", "-k", 1, "--vectors", "svd").startswith("上海\t1")
    assert ask("similarity", "北京", "上海") == "1.0000\n"
    printed = json.loads(ask("analogy", "我", "爱", "你", "--method", "mul", "--json"))
    expected = run.analogy("我", "爱", "你", method="mul")
    assert [(row["token"], row["score"]) for row in printed] == expected


def test_vectors_are_printed_without_loss(ask, run):
    assert np.array_equal(np.array(ask("vector", "我").split(), np.float32), run.vector("我"))
    mean = run.sentence_vector("我 爱")
    assert np.array_equal(np.array(ask("embed", "我 爱").split(), np.float32), mean)
    rows = np.loadtxt(ask("embed", stdin="我 爱\n生词\n").splitlines())
    np.testing.assert_allclose(rows, [mean, 0 * mean], atol=1e-6)


def test_neighbours_of_a_phrase_and_of_a_vector(ask, folder):
    said = CliRunner().invoke(app, ["similar", str(folder / "out"), "北京市", "-k1"])
    assert said.stdout.split()[0] in ("北京", "上海")
    assert said.stderr == "北京市 is not in the vocabulary. Its vector is made from 北京.\n"
    numbers = ask("vector", "苹果")
    assert ask("similar", "--vector", "-", stdin=numbers) == ask("similar", f"--vector={numbers}")
    assert ask("similar", "--vector", numbers).startswith("苹果\t1")


def test_text_as_numbers(ask, run):
    assert ask("bag", "我 生词 我") == f"{run.vocabulary.id('我')}\t我\t2\n"
    assert ask("ids", "刘德华") == "21016 24503 21326\n"
    assert ask("ids", "。猫", "--rank", "frequency") == "1 0\n"


def test_evaluate(ask, folder):
    files = "--similarity", folder / "pairs", "--analogy", folder / "analogies"
    pairs, analogies = json.loads(ask("evaluate", *files, "--json"))
    assert (pairs["file"], pairs["covered"], pairs["total"]) == (str(folder / "pairs"), 2, 3)
    assert (analogies["score"], analogies["covered"], analogies["total"]) == (1, 1, 1)
    assert "3CosAdd 1.0000, 3CosMul 1.0000 (covered 1 of 1)" in ask("evaluate", *files)
    assert ask("evaluate") == f"{folder / 'pairs'}: Spearman 1.0000 (covered 2 of 3)\n"


def test_neighbours_need_no_heavy_library(run, folder):
    query = "import nnlm, sys; nnlm.load(sys.argv[1]).similar('北京'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", query, folder / "out"], text=True)
    heavy = {"numba", "pandas", "prefect", "pydantic", "pyspark", "scipy", "torch"}
    assert not heavy & set(loaded.split())

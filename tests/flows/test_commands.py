import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flows.cli import app

NNLM = str(Path(sys.executable).with_name("nnlm"))
TEXT = "我爱北京。我爱上海。\n我爱北京天安门。\n"


@pytest.mark.parametrize("command", ["run", "job"])
@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["absent.txt"], {}, "absent.txt does not exist"),
        (["empty.txt"], {}, "There is no text in"),
        (["text.txt", "--set", "vocab.min_cuont=2"], {}, "Did you mean vocab.min_count?"),
        (["text.txt", "--only", "arap"], {}, "Did you mean arpa?"),
        (["text.txt"], {"PATH": "", "JAVA_HOME": ""}, "Spark needs Java"),
    ],
)
def test_a_mistake_gives_one_message_before_any_work(
    tmp_path, command, arguments, environment, message
):
    (tmp_path / "empty.txt").touch()
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    done = subprocess.run(
        [NNLM, command, *arguments, "-o", "out"],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: ") and message in done.stderr.splitlines()[0]
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out/stages").exists()


@pytest.fixture(scope="module")
def ask(build):
    folder = str(build(TEXT, "ngram_lm,cooccur", ngram__smoothing="mle").published.folder)

    def ask(command, *arguments, typed=None):
        result = CliRunner().invoke(
            app, [command, folder, *arguments], input=typed, catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    return ask


def test_tokenize_gives_a_line_for_each_line(ask):
    typed = "\ufeff我爱北京\r\n\r\nＧＤＰ涨了。好".encode()
    assert ask("tokenize", typed=typed) == "我 爱 北京\n\nGDP 涨 了 。 好\n"


def test_count_and_cooccur(ask):
    assert ask("count", "我", "爱", "北京") == "2\n"
    strongest = json.loads(ask("cooccur", "上海", "--json"))
    assert {row["token"]: row["probability"] for row in strongest} == dict.fromkeys("我爱。", 1 / 3)


def test_predict_continues_the_text(ask):
    assert ask("predict", "我爱", "-k", "2") == "北京\t0.6667\n上海\t0.3333\n"
    assert ask("predict", "", "-k", "1") == "我\t1\n"


def test_score_counts_each_token_and_sentence_end(ask, tmp_path):
    (tmp_path / "new.txt").write_bytes("\n我爱上海。\n".encode("gbk"))
    score = json.loads(ask("score", str(tmp_path / "new.txt"), "--json"))
    assert (score["tokens"], score["oov"]) == (5, 0)
    assert score["perplexity"] == score["perplexity_in_vocab"] == pytest.approx(3 ** (1 / 5))
    assert score["bits_per_char"] == pytest.approx(math.log2(3) / 5)
    lines = ask("score", str(tmp_path / "new.txt"), "--per-line").splitlines()
    assert lines[1] == f"2\t-0.477121\t5\t0\t0.316993\t{tmp_path / 'new.txt'}"


def test_an_infinite_perplexity_is_still_json(ask, tmp_path):
    (tmp_path / "new.txt").write_text("我爱火星。\n", "utf-8")
    score = json.loads(ask("score", str(tmp_path / "new.txt"), "--json"))
    assert (score["perplexity"], score["oov"]) == (None, 1)


def test_queries_import_neither_spark_nor_prefect_nor_torch(build):
    folder = build(TEXT, "ngram_lm").published.folder
    program = (
        f"import sys, nnlm; nnlm.load({folder.path!r}).predict('我爱');"
        "print({'pyspark', 'prefect', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"

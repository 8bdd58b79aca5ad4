"""What a new user gets wrong. Each mistake gets one message, with the cause and the way out."""

import re
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

import nnlm
from flows.cli import app
from jobs import failures
from jobs.summary import summarize
from nnlm.errors import TransientError
from nnlm.store.layout import MARKER_NAME


@pytest.fixture(scope="module")
def home(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "stop.txt").write_text("了\n", "utf-8")
    text = "<s> 我 爱 北京 了 </s>\n<s> 我 爱 上海 </s>\n"
    settings = {"text__tokenizer": "whitespace", "text__stopwords": str(folder / "stop.txt")}
    run = build(text, "vocab", out=folder / "out", **settings)
    for file in ("corpus/a.txt", "papers/a.pdf", "bad.toml", f"begun/{MARKER_NAME}"):
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text("output = out\n")
    return folder, summarize(run.outcome), build(text, "ngram_lm", out=folder / "out", **settings)


@pytest.fixture
def run(home, monkeypatch):
    monkeypatch.chdir(home[0])
    return home[2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train corpus", "No such command 'train'.*nnlm run PATH -o OUT"),
        ("job corpus -o o --order 5", "It is a setting: --set ngram.order=VALUE"),
        ("job corpus -o o --vocab.min-count=5", "--set vocab.min_count=VALUE"),
        ("similar out 北京 --model svd", "This command takes --vector, --vectors, -k"),
        ("predict out hello world", r"\(world\).*in quotes"),
        ("job corpsu -o o", r"corpsu does not exist.*Did you mean \S+/corpus\?"),
        ("job papers -o o", "its files were skipped. Save PDF.*a.pdf: not text"),
        ("job corpus -o o --only vectors", "no output 'vectors'.\n`svd` gives word vectors"),
        ("job corpus -o o --only svd arpa", "Use a comma: --only svd,arpa"),
        ("job corpus -o o --set svd.dim=3 ngram.order=5", "its own: --set ngram.order=5"),
        ("job corpus -o o --set svd.dim=3,ngram.order=5", "Give each its own --set"),
        ("job corpus -o o --set zz=1", "Unknown setting zz. `nnlm settings` lists"),
        ("job corpus -o o --set text.lowercase=True", "Write true or false"),
        ("job corpus -o o --set input.holdout=10", "but is 10.\ninput.holdout: The share of"),
        ("job corpus -o o --set input.text_field=0", "Setting input.text_field: .*its number"),
        ("job corpus -o o --set text.stopwords=的,了", "text.stopwords names a file"),
        ("job corpus -o o -c bad.toml", "not valid TOML.*text in quotes"),
        ("filter corpus -o o", "no input.*nnlm filter OUT PATH"),
        ("similar 北京", "北京 does not exist. First name the folder"),
        ("similar corpus 北京", "corpus holds no finished run. First name the folder"),
        ("similar begun 北京", "still running, or has failed. See .*begun/logs"),
        ("similar out/latest/vocab 北京", "Name the whole output: .*/out$"),
        ("similar out/latest/run.json 北京", "one file of a run. Name the whole output: .*/out$"),
        ("score corpus/a.txt out", "is no ARPA file.*First name the folder"),
        ("score out 我爱北京", r"does not exist.*echo TEXT \| nnlm score OUT -"),
    ],
)
def test_at_the_command_line(run, command, message):
    result = CliRunner().invoke(app, shlex.split(command))
    is_refused = isinstance(result.exception, nnlm.NnlmError)
    assert is_refused or result.exit_code == 2
    assert re.search(message, str(result.exception) if is_refused else result.stderr, re.DOTALL)
    assert not Path("o").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nnlm.Run('out')", r"nnlm.load\(OUT\)"),
        ("nnlm.Tokenizer('out')", r"nnlm.load\(OUT\).tokenizer"),
        ("nnlm.Tokenizer(user_dict=['叶小凡'])", "A dictionary in jieba's format"),
        ("nnlm.build('我爱北京。', 'other')", "Give texts in a list"),
        ("run.similar('北京', 10)", "write k=10"),
        ("run.predict('我', 5)", "write k=5"),
        ("run.vectors('北京')", "call `vector`"),
        ("run.vector(['北京'])", "one string, not list"),
        ("run.tokenize(['北京'])", "one string, not list"),
        ("run.sentence_vector(['北京'])", "one string, not list"),
        ("run.similar(['北京', '上海'])", "several as one string"),
        ("run.score(Path('corpus/a.txt'))", "call `score_file`"),
    ],
)
def test_from_python(run, call, message):
    with pytest.raises((nnlm.NnlmError, TypeError), match=message):
        eval(call)


def test_guesses_that_just_work(run):
    assert CliRunner().invoke(app, ["tokenize", "out", "我 了 爱"]).stdout == "我 爱\n"
    assert CliRunner().invoke(app, ["--version"]).stdout == f"nnlm {version('nnlm')}\n"
    assert eval(repr(run)).published.id == run.published.id


def test_the_note_on_stop_words_counts_no_marks_and_names_only_models_that_are_there(home):
    _, without_model, run = home
    assert "Removed 1 stop words.\n" in without_model
    assert "Removed 1 stop words, so the language models" in summarize(run.outcome)
    assert nnlm.Tokenizer(tokenizer="whitespace").encode(["<s> 甲 </s>"])[1] == 0


@pytest.mark.parametrize(
    ("limit", "work", "advice"),
    [
        ("-v 1000000", "bytearray(2 << 30)", "virtual memory (ulimit -v) is 1000000"),
        ("-n 32", "[open('/dev/null') for _ in range(40)]", "open files (ulimit -n) is 32"),
    ],
)
def test_a_limit_that_stops_python_is_named(limit, work, advice):
    program = f"from jobs.command import run_app; run_app(lambda: {work})"
    command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "-", sys.executable, "-c", program]
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert said.startswith("Error: A limit of this shell") and advice in said


def test_a_limit_that_stops_a_task_is_named_and_not_tried_again(monkeypatch):
    report = "java.io.FileNotFoundException: shuffle_0 (Too many open files)"
    monkeypatch.setattr(failures, "_LIMITS", ())
    assert isinstance(failures.explain_failure(report, "counting"), TransientError)
    monkeypatch.setattr(failures, "_LIMITS", [("open files", "-n", "RLIMIT_NOFILE", 1, 1 << 40)])
    error = failures.explain_failure(report, "counting")
    assert "(ulimit -n)" in str(error) and not isinstance(error, TransientError)

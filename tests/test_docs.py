import gzip
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from gensim.models import KeyedVectors
from typer.testing import CliRunner

import nnlm
from flows.cli import app
from flows.demo import write_demo_corpus
from jobs.graph import plan
from nnlm.settings import Settings
from tests import references
from tests.nnlm.corpus.samples import as_json_lines, as_text, lines_of, save
from tests.operations.processes import run_nnlm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# In a block or in a table's cell, and not fed from a pipe or a file.
QUERY = re.compile(r"(?:^|\| `)nnlm ((?!filter|explore)\w+ out [^#<`\n]*)(?=[#`\n])", re.MULTILINE)


def blocks(language):
    fence = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = (pair for file in PAGES for pair in fence.findall(file.read_text("utf-8")))
    return [block for name, block in found if name == language]


def commands(start):
    """The arguments of each `nnlm` command in a block that goes on with this pattern."""
    text = "".join([*blocks("sh"), *blocks("")]).replace("\\\n", "")
    lines = re.findall(rf"^nnlm ((?:{start}) .*)", text, re.MULTILINE)
    assert lines
    return [shlex.split(line, comments=True) for line in lines]


def test_the_settings_page_is_current():
    page = CliRunner().invoke(app, ["settings"]).stdout
    assert (ROOT / "docs/settings.md").read_text("utf-8") == page, "Run `nnlm settings` into it."


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text("utf-8")):
        target = file.parent / path if path else file
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_settings_examples_are_valid():
    examples = [Settings.checked(tomllib.loads(block)) for block in blocks("toml")]
    assert examples and Settings() not in examples


@pytest.mark.parametrize("command", commands("run|job|serve"), ids=" ".join)
def test_build_commands_name_real_options_settings_and_outputs(command):
    name, *arguments = command
    given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
    assert plan(
        Settings.load(None, given["overrides"] or (), outputs=",".join(given["only"] or ()))
    )


@pytest.mark.parametrize("command", commands("filter"), ids=" ".join)
def test_filter_commands_name_real_options_and_settings(command):
    context = typer.main.get_command(app).commands["filter"].make_context("filter", command[1:])
    assert Settings.load(None, context.params["overrides"] or ()) and context.params["paths"]


def test_the_readmes_recipes_run(tmp_path):
    lines = lines_of(300)
    save(tmp_path / "novels/一.txt", as_text(f"叶小凡说：{line}" for line in lines).encode("gbk"))
    save(tmp_path / "stop.txt", "的\r\n了\r\n".encode("utf-8-sig"))
    save(tmp_path / "names.txt", "叶小凡说\r\n".encode("utf-16"))
    records = as_json_lines(lines).replace('"text"', '"content"')
    save(tmp_path / "news.jsonl.gz", gzip.compress(records.encode()))
    _, said = (run_nnlm(*each, cwd=tmp_path) for each in commands("run (?:novels|news)\\S+"))

    words = KeyedVectors.load_word2vec_format(tmp_path / "words/latest/export/svd.bin", binary=True)
    assert ("叶小凡说" in words, "的" in words) == (True, False)
    counted = nnlm.load(tmp_path / "lm").table("ngrams").to_table().to_pylist()
    rare = sum(row["order"] > 2 and row["count"] - row["held_out"] == 1 for row in counted)
    assert re.search(rf"The 4-gram model has .*; {rare:,} more were pruned", said)
    assert "\\4-grams:" in (tmp_path / "lm/latest/arpa/model.arpa").read_text("utf-8")


def test_query_examples_run(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_demo_corpus(tmp_path / "news.txt")
    lines = (tmp_path / "news.txt").read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "new.txt").write_text("".join(lines[-5:]), "utf-8")
    build("".join(lines[:600]), out=tmp_path / "out", train__epochs=1)

    for program in blocks("python"):
        exec(program, {})
    (tmp_path / "wordsim-240.txt").write_text("北京 上海 7\n中国 经济 3\n", "utf-8")
    (tmp_path / "analogies.txt").write_text("中国 北京 日本 东京\n", "utf-8")
    (tmp_path / "typos.tsv").write_text("中国经济\t中国经纪\n", "utf-8")
    queries = QUERY.findall("".join(file.read_text("utf-8") for file in PAGES))
    assert len({command.split()[0] for command in queries}) >= 12
    for command in queries:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert (result.exit_code, bool(result.stdout)) == (0, True), command


def test_the_commands_that_stand_for_other_tools_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = references.as_text(references.zipf_sentences(0, sentences=300))
    (tmp_path / "tokens.txt").write_text(text, "utf-8")
    for command in commands("job tokens.txt"):
        run_nnlm(*command)
    assert (tmp_path / "kn/latest/arpa/model.arpa").read_text("utf-8").count("-grams:") == 5
    assert (tmp_path / "pairs/latest/glove/cooccurrence.bin").stat().st_size

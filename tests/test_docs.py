import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flows.cli import app
from flows.demo import write_demo_corpus
from nnlm.settings import Settings
from scripts.settings_page import PAGE, page
from tests import references
from tests.operations.processes import run_nnlm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# In a block or in a table's cell, and not fed from a pipe or a file.
QUERY = re.compile(r"(?:^|\| `)nnlm (\w+ out [^#<`\n]*)(?=[#`\n])", re.MULTILINE)


def blocks(language):
    fence = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for file in PAGES for block in fence.findall(file.read_text("utf-8"))]


def test_the_settings_page_is_current():
    assert PAGE.read_text("utf-8") == page(), "Run `python -m scripts.settings_page`."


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
    commands = QUERY.findall("".join(file.read_text("utf-8") for file in PAGES))
    assert len({command.split()[0] for command in commands}) >= 12
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert (result.exit_code, bool(result.stdout)) == (0, True), command


def test_the_commands_that_stand_for_other_tools_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = references.as_text(references.zipf_sentences(0, sentences=300))
    (tmp_path / "tokens.txt").write_text(text, "utf-8")
    examples = [block for block in blocks("sh") if block.startswith("nnlm job tokens.txt")]
    for example in examples:
        run_nnlm(*shlex.split(example.replace("\\\n", ""))[1:])
    assert (tmp_path / "kn/latest/arpa/model.arpa").read_text("utf-8").count("-grams:") == 5
    assert (tmp_path / "pairs/latest/glove/cooccurrence.bin").stat().st_size

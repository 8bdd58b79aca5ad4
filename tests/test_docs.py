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

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUERY = re.compile(
    r"^nnlm ((?:score|predict|count|cooccur|similar|analogy) out [^#\n]*)", re.MULTILINE
)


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
    commands = QUERY.findall("".join(blocks("sh")))
    assert len(commands) >= 5
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert (result.exit_code, bool(result.stdout)) == (0, True), command

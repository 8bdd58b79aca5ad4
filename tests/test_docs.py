import re
import shlex
import subprocess
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import nnlm
from flows.cli import app
from jobs.command import run_job
from jobs.planning import plan
from nnlm.settings import Settings
from scripts import python_reference
from tests import references

ROOT = Path(__file__).parent.parent
READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
PAGES = [*READMES, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The pages with `console` blocks. Each may use what those before it have made.
WALKS = [
    "README.md",
    *(f"docs/{n}.md" for n in ["tutorial", "vectors", "decoders", "filtering", "nightly"]),
]
TYPED = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
WORD = re.compile(r"\b[A-Za-z_]{3,}\b")
# In a block or in a table's cell, and not fed from a pipe or a file.
QUERY = re.compile(r"(?:^|\| `)nnlm ((?!filter|explore)\w+ out [^#<`\n]*)(?=[#`\n])", re.MULTILINE)


def blocks(language, pages=PAGES):
    fence = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = (pair for file in pages for pair in fence.findall(file.read_text("utf-8")))
    return [block for name, block in found if name == language]


def commands(start):
    """The arguments of each `nnlm` command, in a block or a README's table, that starts so."""
    text = "".join([*blocks("sh"), *blocks("")]).replace("\\\n", "")
    text += "".join(
        f"{cell}\n"
        for page in READMES
        for cell in re.findall(r"\| `(nnlm .*)` \|", page.read_text("utf-8"))
    )
    lines = dict.fromkeys(re.findall(rf"^nnlm ((?:{start}) .*)", text, re.MULTILINE))
    assert lines
    return [shlex.split(line, comments=True) for line in lines]


def test_the_settings_page_is_current():
    page = CliRunner().invoke(app, ["settings"]).stdout
    assert (ROOT / "docs/settings.md").read_text("utf-8") == page, "Run `nnlm settings` into it."


def test_the_python_reference_is_current():
    advice = "Run `python scripts/python_reference.py > docs/python.md`."
    assert (ROOT / "docs/python.md").read_text("utf-8") == python_reference.page(), advice


def test_every_session_that_is_shown_is_tried():
    english, chinese = (blocks("console", [page]) for page in READMES)
    assert english == chinese
    shown = {page for page in PAGES if blocks("console", [page])}
    assert shown == {*READMES, *(ROOT / page for page in WALKS)}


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


@pytest.fixture
def type_in(cluster, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, on the tests' Spark, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("jobs.spark.cluster.started_for_yarn", lambda _: nullcontext(cluster))
    monkeypatch.setattr("flows.commands.build._run_flow", run_job)

    def type_in(command, *, fails=False):
        if not command.startswith("nnlm "):
            return subprocess.check_output(command, shell=True, text=True)
        result = CliRunner().invoke(app, shlex.split(command)[1:])
        if fails and isinstance(result.exception, nnlm.NnlmError):
            return f"{result.output}Error: {result.exception}"
        assert (result.exit_code, fails) == (0, False), (command, result.exception, result.output)
        assert result.stdout, command
        return result.output

    return type_in


def follow(page, type_in):
    """Types what the page shows. On less text its figures and Chinese differ, but no word."""
    for command, shown in TYPED.findall("".join(blocks("console", [ROOT / page]))):
        printed = type_in(command, fails="Error: " in shown)
        assert set(WORD.findall(shown)) <= set(WORD.findall(printed)), (command, printed)


def test_the_tutorial_and_every_other_example_run(type_in, news, monkeypatch):
    def write_a_little(file):
        file.parent.mkdir(exist_ok=True)
        file.write_text("\n".join(news[:600]) + "\n", "utf-8")

    monkeypatch.setattr("flows.demo.write_demo_corpus", write_a_little)
    monkeypatch.setattr("flows.demo.SETTINGS", ("train.epochs=1",))
    Path("nightly.toml").write_text(*blocks("toml", [ROOT / "docs/nightly.md"]))
    for page in WALKS:
        follow(page, type_in)

    Path("out").symlink_to("nnlm-demo")
    Path("new.txt").write_text("\n".join(news[-5:]), "utf-8")
    for program in blocks("python"):
        exec(program, {})
    Path("wordsim-240.txt").write_text("北京 上海 7\n中国 经济 3\n", "utf-8")
    Path("analogies.txt").write_text("中国 北京 日本 东京\n", "utf-8")
    Path("typos.tsv").write_text("中国经济\t中国经纪\n", "utf-8")
    Path("svd.txt").unlink()
    queries = QUERY.findall("".join(file.read_text("utf-8") for file in PAGES))
    assert len({command.split()[0] for command in queries}) >= 12
    for command in dict.fromkeys(queries):
        type_in(f"nnlm {command}")


def test_the_commands_that_stand_for_other_tools_run(type_in):
    text = references.as_text(references.zipf_sentences(0, sentences=300))
    Path("tokens.txt").write_text(text, "utf-8")
    for command in commands("job tokens.txt"):
        type_in(shlex.join(["nnlm", *command]))
    assert Path("kn/latest/arpa/model.arpa").read_text("utf-8").count("-grams:") == 5
    assert Path("pairs/latest/glove/cooccurrence.bin").stat().st_size

"""The gate, rolling back and cleaning, on a local disk and in an object store."""

import json
import random
import re

import pytest
from typer.testing import CliRunner

import nnlm
from benchmarks.faults import table_digests
from flows.cli import app
from jobs.operations.cleaning import clean
from jobs.summary import summarize
from nnlm.errors import NnlmError
from nnlm.queries.comparing import compare
from nnlm.store.history import open_output
from nnlm.store.location import Location
from nnlm.store.results import Evaluation
from tests.operations.processes import write_corpus
from tests.references import as_text


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def states(output):
    return [run["state"] for run in json.loads(command("runs", output, "--json"))]


@pytest.fixture
def night(build, tmp_path):
    """Builds the same output again and again from the files in `night.corpus`."""

    def night(only="ngram_lm", **settings):
        defaults = {"text__tokenizer": "whitespace", "ngram__order": 2, "input__holdout": 0.1}
        return build([night.corpus], only, out=night.output, **defaults | settings)

    night.corpus, night.output = tmp_path / "corpus", tmp_path / "out"
    write_corpus(night.corpus / "1.txt")
    return night


@pytest.fixture(params=["disk", "s3"])
def anywhere(request, night, tmp_path):
    if request.param == "s3":
        night.output = f"{request.getfixturevalue('bucket')}/{tmp_path.name}"
    return night


def test_the_gate_passes_growth_and_refuses_a_worse_model(night):
    first = night(gate__max_regression=0.05)
    write_corpus(night.corpus / "2.txt", seed=1)
    second = night(gate__max_regression=0.05)
    assert second.published.id != first.published.id

    for _ in range(2):  # The second time from the stored verdict, which makes no new run.
        with pytest.raises(NnlmError, match=r"ngram model rose from .* on the same text"):
            night(gate__max_regression=0.05, ngram__smoothing="add-k", ngram__k=500.0)
        assert states(night.output) == ["refused", "latest", "earlier"]
    assert nnlm.load(night.output).published.id == second.published.id

    command("rollback", night.output, json.loads(command("runs", night.output, "--json"))[0]["id"])
    assert nnlm.load(night.output).settings["ngram.smoothing"] == "add-k"


def test_each_new_run_is_judged_beside_the_previous_one(night):
    assert "Beside" not in summarize(night("evaluate,ngram_lm").outcome)
    blunt = night("evaluate,ngram_lm", ngram__smoothing="add-k", ngram__k=500.0)
    said = summarize(blunt.outcome)
    bits = blunt.stages.need(Evaluation).result.perplexity["test"]["ngram"]["bits_per_char"]
    assert re.search(rf"ngram model is worse: .* before, {bits:.3f} now", said)
    assert "ngram.smoothing was kneser-ney, and is add-k." in said

    write_corpus(night.corpus / "2.txt", seed=1)
    grown = night()
    assert "The tokenized text differs" in summarize(grown.outcome)
    (shift,) = grown.outcome.verdict.models.shifts
    rows, _ = compare([grown, blunt])
    assert shift.word == "better"
    assert [shift.now, shift.before] == pytest.approx([row["bits_per_char"] for row in rows])
    assert "Nothing has changed" in summarize(night().outcome)


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"gate__max_perplexity": 2.0}, "above gate.max_perplexity"),
        ({"gate__max_oov_rate": 0.01, "vocab__max_size": 10}, "above gate.max_oov_rate"),
        ({"gate__min_vector_score": 0.5}, "needs vectors"),
        ({"gate__max_perplexity": 500.0, "input__holdout": 0.0}, "no held-out text"),
    ],
)
def test_a_fixed_limit_refuses_even_the_first_run(night, settings, fault):
    with pytest.raises(NnlmError, match=fault):
        night(**settings)
    assert not (night.output / "latest").exists()
    assert night(gate__max_perplexity=500.0, gate__max_oov_rate=0.01).outcome.is_latest


def test_the_gate_compares_vectors(night, tmp_path):
    draw = random.Random(0)
    topics = [[f"{topic}{number}" for number in range(8)] for topic in "abcd"]
    text = [draw.choices(draw.choice(topics), k=8) for _ in range(1500)]
    (night.corpus / "1.txt").write_text(as_text(text))
    pairs = [(a, b) for a in topics[0] + topics[1] for b in topics[0] + topics[2] if a != b]
    (tmp_path / "pairs.txt").write_text(
        "".join(f"{a}\t{b}\t{int(a[0] == b[0])}\n" for a, b in pairs)
    )
    settings = {"evaluate__similarity": str(tmp_path / "pairs.txt"), "svd__dim": 4}
    settings |= {"svd__subsample": 0.0, "gate__max_regression": 0.2}
    night("svd", gate__min_vector_score=0.5, **settings)

    words = [word for topic in topics for word in topic]
    (night.corpus / "1.txt").write_text(as_text(draw.choices(words, k=8) for _ in range(1500)))
    with pytest.raises(NnlmError, match=r"(?s)below gate.min_vector_score.*svd vectors on .* fell"):
        night("svd", gate__min_vector_score=0.5, **settings)


def test_a_rollback_outlasts_a_night_with_nothing_new(anywhere):
    good = anywhere("vocab")
    with pytest.raises(NnlmError, match="no earlier run"):
        command("rollback", anywhere.output)
    write_corpus(anywhere.corpus / "bad.txt", seed=1)
    anywhere("vocab")
    assert good.published.id in command("rollback", anywhere.output)

    again = anywhere("vocab")
    assert again.published.id == good.published.id and not again.outcome.is_latest
    assert states(anywhere.output) == ["rolled back", "latest"]

    write_corpus(anywhere.corpus / "bad.txt", seed=2)
    assert anywhere("vocab").outcome.is_latest
    assert good.published.id in command("rollback", anywhere.output)


def test_cleaning_spares_kept_runs_and_the_users_files(anywhere):
    root = Location.parse(anywhere.output)
    oldest = anywhere("vocab")
    write_corpus(anywhere.corpus / "1.txt", seed=1)
    old = anywhere("vocab")
    write_corpus(anywhere.corpus / "1.txt", seed=2)
    expected = table_digests(anywhere("vocab"))
    unit = oldest.stages["tokenize"].folder if not root.is_local else root / "stages/tokenize"
    folders = (root, root / "logs", root / "runs", root / "stages", unit, oldest.published.folder)
    mine = [folder / "notes.txt" for folder in (*folders, oldest.stages["vocab"].folder)]
    if root.is_local:
        mine[-1] = root / "stages/vocab" / oldest.published.builds["vocab"] / "notes.txt"
    for file in mine:
        file.write_bytes(b"mine")

    before = (root / "stages").file_sizes()
    assert "Would free" in command("clean", root, "--keep=1", "--dry-run")
    if not root.is_local:
        assert "Freed 0 bytes" in command("clean", root, "--keep=1")  # All is recent.
    assert (root / "stages").file_sizes() == before

    done = clean(open_output(str(root)), keep=1, recent_seconds=-5)
    assert done.runs == [old.published.id, oldest.published.id]
    assert not old.published.folder.exists()
    after = (root / "stages").file_sizes()
    assert sum(name.endswith("unit.json") for name in after) == 1
    assert sum(name.startswith("vocab/") and name.endswith(".parquet") for name in after) == 1
    again = anywhere("vocab")
    assert again.outcome.built == [] and table_digests(again) == expected
    assert [file.read_bytes() for file in mine] == [b"mine"] * len(mine)


def test_cleaning_waits_for_a_running_run(anywhere):
    anywhere("vocab")
    with open_output(str(anywhere.output)).writing(), pytest.raises(NnlmError, match="is writing"):
        command("clean", anywhere.output)


def test_cleaning_keeps_the_latest_and_what_a_stopped_run_has_built(night):
    first = night("vocab")
    for seed in (1, 2):
        write_corpus(night.corpus / "1.txt", seed)
        night("vocab")
    command("rollback", night.output, first.published.id)
    write_corpus(night.corpus / "1.txt", seed=3)
    with pytest.raises(NnlmError, match="min_count"):
        night("vocab", vocab__min_count=10**9)
    command("clean", night.output, "--keep=1")
    assert states(night.output) == ["rolled back", "latest"]
    assert table_digests(nnlm.load(night.output)) == table_digests(first)
    assert "tokenize" not in night("vocab").outcome.built


def test_keep_runs_bounds_an_output_that_is_built_every_night(night):
    def grow(seed, **settings):
        write_corpus(night.corpus / f"{seed}.txt", seed)
        return night(keep_runs=2, **settings)

    good = [grow(seed) for seed in (2, 3, 4)]
    assert states(night.output) == ["latest", "earlier"]
    for seed in (5, 6):
        with pytest.raises(NnlmError, match="gate refused"):
            grow(seed, gate__max_perplexity=2.0)
    assert states(night.output) == ["refused", "latest", "earlier"]
    assert len(list(night.output.glob("stages/ngram_lm/*/_record.json"))) == 3
    command("rollback", night.output)
    assert table_digests(nnlm.load(night.output)) == table_digests(good[1])

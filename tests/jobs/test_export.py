from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gensim.models import KeyedVectors
from typer.testing import CliRunner

from flows.cli import app
from jobs.operations.cleaning import clean
from jobs.planning import plan
from jobs.summary import summarize
from nnlm import NnlmError
from nnlm.settings import Settings
from nnlm.store.history import open_output
from nnlm.store.location import Location
from nnlm.vectors import formats
from tests import references


def assert_all_formats_hold(stem, tokens, vectors):
    for suffix in ("txt", "bin"):
        loaded = KeyedVectors.load_word2vec_format(f"{stem}.{suffix}", binary=suffix == "bin")
        assert loaded.index_to_key == tokens
        np.testing.assert_array_equal(loaded.vectors, vectors)
    table = pq.read_table(f"{stem}.parquet").to_pydict()
    assert table == {"id": [*range(len(tokens))], "token": tokens, "vector": vectors.tolist()}


@pytest.mark.parametrize("numbers_per_batch", [1, 50, 1 << 20])
def test_every_format_gives_back_the_same_bits(numbers_per_batch, monkeypatch, tmp_path):
    monkeypatch.setattr(formats, "NUMBERS_PER_BATCH", numbers_per_batch)
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(23, 7)) * 10.0 ** random.integers(-30, 30, 7)).astype(np.float32)
    tokens = [f"词{number}👨‍👩‍👧" for number in range(23)]
    for suffix, write in formats.WRITERS.items():
        write(pa.array(tokens), vectors, Location.parse(tmp_path / f"v.{suffix}"))
    assert_all_formats_hold(tmp_path / "v", tokens, vectors)


def test_a_run_exports_its_vectors_with_awkward_dictionary_words(build, tmp_path):
    (tmp_path / "words").write_text("Nova Max\n*ST星澜\n阿尔法·贝塔\n", encoding="utf-8")
    text = "Nova Max发布了，*ST星澜和阿尔法·贝塔都上涨。\n" * 3
    settings = {"text__user_dict": str(tmp_path / "words"), "input__holdout": 0}
    run = build(text, "export_svd", out=tmp_path / "out", vocab__min_count=1, **settings)
    tokens = run.vocabulary.tokens.to_pylist()
    assert {"Nova▁Max", "*ST星澜", "阿尔法·贝塔"} <= set(tokens)
    assert run.vectors("svd").shape == (len(tokens), 128)
    assert_all_formats_hold(tmp_path / "out/latest/export/svd", tokens, run.vectors("svd"))


@pytest.fixture
def rebuild(build, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text(references.as_text(references.zipf_sentences(0, sentences=300)), "utf-8")
    fixed = {"text__tokenizer": "whitespace", "svd__dim": 4, "spark__partitions": 2}
    return lambda only, **more: build(corpus, only, out=tmp_path / "out", **fixed, **more)


def test_the_note_in_a_files_place_leads_to_what_a_run_would_write(rebuild, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lean, files = (
        rebuild("ngram_lm,svd"),
        ["arpa/model.arpa", "export/svd.txt", "export/svd.parquet"],
    )
    assert "FILE`: model.arpa, svd.txt, svd.parquet." in summarize(lean.outcome)
    assert Path("out/latest/export/svd.bin").exists()
    asked = []
    for file in files:
        assert not Path("out/latest", file).exists()
        note = Path("out/latest", f"{file}.README").read_text()
        command = note.partition(" nnlm export ")[2].splitlines()[0].replace("OUT", "out")
        assert CliRunner().invoke(app, ["export", *command.split()]).exit_code == 0
        asked.append(note.partition("--only default,")[2].strip())

    whole = rebuild(",".join(asked))
    assert "On request" not in summarize(whole.outcome)
    for file in files:
        assert Path("out/latest", file).read_bytes() == Path(Path(file).name).read_bytes()
    clean(open_output("out"), keep=1)
    assert list(Path("out/runs").iterdir()) == [Path("out/runs", whole.published.id)]
    assert not list(Path("out").rglob("*.README"))


def test_export_loses_no_file_and_gives_no_other_model_than_was_asked_for(rebuild, tmp_path):
    run, file = rebuild("ngram_lm", arpa__max_mb=0.01), tmp_path / "model.arpa"
    for name, message in [
        ("corpus.txt", "exists"),
        ("model.csv", "tells no format"),
        ("words.txt", "no vectors"),
        ("model.arpa", r"arpa\.max_mb takes a run"),
    ]:
        with pytest.raises(NnlmError, match=message):
            run.export(tmp_path / name)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["corpus.txt", "out"]
    file.write_text("old")
    rebuild("arpa", arpa__max_mb=0.01).export(file, overwrite=True)
    assert file.read_bytes() == (tmp_path / "out/latest/arpa/model.arpa").read_bytes()
    with pytest.raises(NnlmError, match="zero probabilities"):
        rebuild("ngram_lm", ngram__smoothing="mle").export(file, overwrite=True)


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({"outputs": "default"}, set()),
        ({"outputs": "default,arpa,export"}, {"arpa", "export_svd", "export_nnlm"}),
        ({"arpa.max_mb": 5.0}, {"arpa_mix", "arpa_rank", "arpa"}),
    ],
)
def test_copies_are_planned_when_asked_for(given, added):
    usual, planned = ({s.name for s in plan(Settings.from_keys(keys))} for keys in ({}, given))
    assert (planned - usual, usual - planned) == (added, set())

"""Stored files that change or vanish: `nnlm verify`, the next run, and ordinary reads."""

import os
import random
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

import nnlm
from benchmarks.faults import table_digests
from flows.cli import app
from jobs import stage
from nnlm.errors import NnlmError
from nnlm.store import checksums
from nnlm.store.history import open_output, roll_back
from nnlm.store.location import Location
from nnlm.store.verifying import verify
from tests.operations.processes import write_corpus

SMALL = {"model__embedding_dim": 8, "model__hidden_dim": 8, "train__epochs": 1, "svd__dim": 4}


def flip(file, draw=None):
    """As a failing disk does, which leaves the time as it was."""
    draw, before, data = draw or random.Random(0), file.stat(), bytearray(file.read_bytes())
    data[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    return Location.parse(file)


@contextmanager
def flipped(file, draw=None):
    data = file.read_bytes()
    try:
        yield flip(file, draw)
    finally:
        file.write_bytes(data)


@pytest.fixture(scope="module")
def whole(build, tmp_path_factory):
    text = write_corpus(tmp_path_factory.mktemp("text") / "text.txt")
    return Path(build(text, text__tokenizer="whitespace", **SMALL).settings["output"])


def test_verify_names_the_file_of_each_flipped_bit(whole):
    files = [Path(top, name) for top, _, names in os.walk(whole) for name in names]
    unchecked = (".log", ".lock", ".README")
    files = sorted(f for f in files if f.suffix not in unchecked and not f.is_symlink())
    files = [file for file in files if file.stat().st_size]
    draw = random.Random(0)
    assert len(files) <= 120
    for file in [*files, *draw.choices(files, k=120 - len(files))]:
        with flipped(file, draw) as place:
            assert list(verify(Location.parse(whole)).damaged) == [place]
    assert not verify(Location.parse(whole)).damaged
    assert not (whole / "latest/held.json").exists()


@pytest.mark.parametrize(
    ("file", "query"),
    [
        ("train/model.safetensors", lambda run: run.predict("", "nnlm")),
        ("vocab/part-00000.parquet", lambda run: run.vocabulary),
        ("svd/vectors.npy", lambda run: run.vectors("svd")),
        (
            "cooccur/part-00000.parquet",
            lambda run: run.cooccurrences(run.vocabulary.tokens[3].as_py()),
        ),
        ("termdoc/part-00000.parquet", lambda run: run.matrix("termdoc")),
        ("ngrams/order=2/part-00000.parquet", lambda run: run.table("ngrams")),
        ("run.json", lambda run: run),
    ],
)
def test_a_query_names_the_damaged_file_that_it_reads(whole, file, query):
    with flipped(whole / "latest" / file), pytest.raises(NnlmError, match=f"{file} is damaged"):
        query(nnlm.load(whole))


def test_the_command_checks_a_copied_run_too(whole, tmp_path):
    copy = shutil.copytree(whole / "latest", tmp_path / "copy")
    assert CliRunner().invoke(app, ["verify", str(copy)]).exit_code == 0
    file = flip(copy / "export/svd.bin")
    result = CliRunner().invoke(app, ["verify", str(copy)])
    assert (result.exit_code, f"Damaged: {file}\n" in result.output) == (1, True)


@pytest.mark.parametrize(
    ("pattern", "built"),
    [
        ("stages/ngrams/*/order=2/*.parquet", ["ngrams"]),
        ("stages/vocab/*/_record.json", ["vocab"]),
        ("stages/tokenize/shelf/*/*/*.arrow", ["tokenize"]),
        ("stages/tokenize/shelf/*/*/unit.json", ["tokenize"]),
        ("runs/*/run.json", []),
        ("nnlm-output.json", []),
    ],
)
def test_the_next_run_mends_what_verify_found(night, pattern, built):
    expected = table_digests(night())
    file = flip(next(Path(night.output.path).glob(pattern)))
    assert list(verify(night.output).damaged) == [file]
    run = night()
    assert (run.outcome.built, table_digests(run)) == (built, expected)
    assert not verify(night.output).damaged
    assert table_digests(night("arpa,cooccur,termdoc")).items() >= expected.items()


def test_no_damage_passes_into_a_new_run_though_nobody_verified(night, tmp_path):
    first = night()
    flip(next(Path(night.output.path).glob("stages/encode/*/train/*.arrow")))
    run = night(ngram__order=3)
    assert run.outcome.built[:2] == ["encode", "ngrams"]
    assert table_digests(run) == table_digests(night(ngram__order=3, out=tmp_path / "fresh"))
    with pytest.raises(NnlmError, match=r"has lost encode/train/part"):
        roll_back(open_output(str(night.output)), first.published.id)


def test_a_damaged_run_does_not_keep_out_the_next_or_hinder_a_rollback(night):
    output, gated = Path(night.output.path), {"gate__max_regression": 0.05}
    first = night(**gated)
    write_corpus(night.corpus / "2.txt", seed=1)
    night(**gated)
    flip(output / "latest/vocab/part-00000.parquet")
    write_corpus(night.corpus / "3.txt", seed=2)
    with pytest.raises(NnlmError, match="gate refused"):  # Beside the first run.
        night(ngram__smoothing="add-k", ngram__k=500.0, **gated)
    assert night(**gated).outcome.is_latest

    flip(output / "latest/run.json")
    shutil.rmtree(output / "stages/tokenize/shelf")  # No query reads it.
    verify(night.output)
    with pytest.raises(NnlmError, match="has lost vocab/"):
        roll_back(open_output(str(output)))
    roll_back(open_output(str(output)), first.published.id)
    assert table_digests(nnlm.load(output)) == table_digests(first)


def test_an_unchanged_run_reads_only_the_files_that_were_touched(night, monkeypatch):
    file = Path(night().stages["cooccur"].folder.path, "part-00000.parquet").resolve()
    read, hash_range = [], checksums._hash_range
    monkeypatch.setattr(checksums, "_hash_range", lambda *a: read.append(a) or hash_range(*a))
    assert (night().outcome.built, read) == ([], [])
    flip(file)
    os.utime(file)
    assert night().outcome.built == ["cooccur"]


def test_executors_take_the_checksums_of_a_large_build_in_ranges(night, monkeypatch):
    monkeypatch.setattr(stage, "DRIVER_CHECKSUM_BYTES", 20_000)
    monkeypatch.setattr(checksums, "RANGE_BYTES", 10_000)
    run = night()
    arpa = run.stages["arpa"]
    assert "checksums" in [step for step, *_ in run.events.steps]
    assert len(arpa.checksums["model.arpa"]) == 16 * -(-arpa.size // 10_000)
    assert not verify(night.output).damaged
    file = flip(Path(arpa.folder.path, "model.arpa").resolve())
    assert list(verify(night.output).damaged) == [file]


def test_all_that_a_name_stands_for_is_on_the_disk_before_it(night, monkeypatch):
    synced, fsync, replace, named = set(), os.fsync, os.replace, []

    def note_sync(descriptor):
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    def check_rename(draft, target):
        name, folder = Path(target).name, Path(target).parent
        if name in ("_record.json", "latest"):
            root = Path(night.output.path)
            top = folder if name != "latest" else root
            held = [f for f in top.rglob("*") if f.suffix not in (".log", ".lock")]
            held = [f for f in held if not f.is_symlink() and f != root / "logs"]
            assert [f for f in held if f.stat().st_ino not in synced] == []
            named.append(name)
        replace(draft, target)

    monkeypatch.setattr(os, "fsync", note_sync)
    monkeypatch.setattr(os, "replace", check_rename)
    stages = night().stages
    assert named == ["_record.json"] * len(stages) + ["latest"]


def test_a_run_that_was_cleaned_away_says_so(night):
    loaded = night()
    write_corpus(night.corpus / "2.txt", seed=1)
    night(keep_runs=1)
    for query in (lambda: loaded.predict(""), lambda: loaded.table("ngrams")):
        with pytest.raises(NnlmError, match="load the output again"):
            query()

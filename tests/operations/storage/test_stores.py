"""Whole runs on S3, Google Cloud Storage and Azure, and two writers at once."""

import threading

import pyarrow as pa
import pytest

import nnlm
from benchmarks.faults import table_digests
from jobs import joined_file
from jobs.operations.cleaning import clean
from jobs.stages import train
from nnlm.store.history import open_output, roll_back
from nnlm.store.runs import list_runs
from nnlm.store.tables import write_parquet
from nnlm.store.verifying import verify
from tests.operations.processes import write_corpus
from tests.operations.storage import failing

AZURE = pytest.param("azure", marks=pytest.mark.slow)
in_each_store = pytest.mark.parametrize("store", ["s3", "gcs", AZURE], indirect=True)
on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)
SMALL = {"model__embedding_dim": 8, "model__hidden_dim": 8, "train__epochs": 1}


@in_each_store
def test_a_store_serves_as_a_disk_does(night, store, tmp_path):
    write_corpus(night.corpus / "a/b/2.txt", seed=1, sentences=500)
    expected = table_digests(night(out=tmp_path / "on disk"))
    for file in night.corpus.rglob("*.txt"):
        (store / f"text/{file.relative_to(night.corpus)}").write_bytes(file.read_bytes())
    night.corpus = store / "text"
    first = night()
    assert table_digests(first) | {"documents": ""} == expected | {"documents": ""}
    assert night().outcome.built == []

    second = night(cooccur__window=2)
    assert second.outcome.built == ["cooccur"]
    (night.output / "latest").write_bytes(b"")  # As a kill may leave it.
    assert nnlm.load(str(night.output)).published.id == second.published.id
    assert list(verify(night.output).damaged) == [night.output / "latest"]
    assert roll_back(open_output(str(night.output))).id == first.published.id
    third = night(cooccur__window=3)
    clean(open_output(str(night.output)), keep=1, recent_seconds=-5)
    assert [run.id for run in list_runs(night.output)] == [third.published.id]
    assert len((night.output / "stages/cooccur").children()) == 1

    file = third.stages["cooccur"].folder / "part-00000.parquet"
    expected = table_digests(third)
    file.write_bytes(file.read_bytes()[::-1])
    assert list(verify(night.output).damaged) == [file]
    assert table_digests(night(cooccur__window=3)) == expected
    assert not verify(night.output).damaged


@in_each_store
@pytest.mark.parametrize("kind", failing.STORED)
def test_a_write_that_fails_is_an_error_and_leaves_no_part(store, kind, tmp_path):
    with failing.Failing(kind, store, tmp_path).in_this_process(), pytest.raises(OSError):
        write_parquet(pa.table({"n": [1]}), store / "table.parquet")
    assert store.children() == []


@pytest.mark.slow
@in_each_store
def test_every_stage_runs_in_a_store(night, tmp_path):
    run, on_disk = (night("", out=out, **SMALL) for out in (night.output, tmp_path / "on disk"))
    assert run.predict("", "mix") == on_disk.predict("", "mix")
    assert (run.vectors("svd") == on_disk.vectors("svd")).all()
    assert not verify(night.output).damaged


@on_s3
def test_two_writers_of_one_recipe_share_no_scratch(night, monkeypatch):
    """The second starts and ends while the first trains."""
    jobs, run_ranks = [], train.run_ranks

    def first_waits(job, job_file, progress):
        jobs.append((job, job_file))
        if len(jobs) > 1:
            assert job.checkpoint.read_bytes() == b"the first writer's"
            job.checkpoint.remove()
            return run_ranks(job, job_file, progress)
        job.checkpoint.write_bytes(b"the first writer's")
        second = threading.Thread(target=night, args=("train",), kwargs=SMALL)
        second.start()
        second.join()
        assert job.checkpoint.read_bytes() == b"the first writer's"
        job.checkpoint.remove()
        return run_ranks(job, job_file, progress)

    monkeypatch.setattr(train, "run_ranks", first_waits)
    night("train", **SMALL)
    assert len(list_runs(night.output)) == 2 and jobs[0][1] != jobs[1][1]
    assert not verify(night.output).damaged
    assert not [name for name in night.output.files() if "scratch" in name]


@on_s3
def test_a_file_too_large_for_s3_is_stored_in_parts(night, tmp_path, monkeypatch):
    whole = (night(out=tmp_path / "on disk").stages["arpa"].folder / "model.arpa").read_bytes()
    monkeypatch.setattr(joined_file, "LARGEST_S3_OBJECT", len(whole) - 100)
    arpa = night().stages["arpa"]
    assert list(arpa.files) == ["model.arpa.000", "model.arpa.001"]
    assert b"".join((arpa.folder / name).read_bytes() for name in arpa.files) == whole

"""Whichever write a store refuses, cuts short or empties, nothing wrong is published."""

import re
from contextlib import suppress

import pytest
from pyspark import cloudpickle

import nnlm
from benchmarks.faults import table_digests
from nnlm.errors import NnlmError, TransientError
from nnlm.store.location import Location
from nnlm.store.verifying import verify
from tests.operations.processes import write_corpus
from tests.operations.storage import failing

cloudpickle.register_pickle_by_value(failing)
ALL = "arpa,glove,termdoc,svd,report"


def fail_each_write(night, tmp_path, kind, only):
    earlier = night("vocab").published
    write_corpus(night.corpus / "2.txt", seed=1, sentences=500)
    clean = night(only, out=tmp_path / "clean", svd__dim=4)
    store = failing.Failing(kind, night.output, tmp_path)
    while True:
        with store.everywhere(), suppress(NnlmError, OSError):
            night(only, svd__dim=4)
        latest = nnlm.load(str(night.output))
        if latest.published != earlier:
            assert table_digests(latest) == table_digests(clean), store.failed
            assert set(verify(night.output).damaged) <= {night.output / "latest"}, store.failed
        if not store.next_run():
            break
    assert not verify(night.output).damaged
    for stage in clean.stages.keys() - {"tokenize", "report"}:  # Those name their own builds.
        assert latest.stages[stage].checksums == clean.stages[stage].checksums
    assert {"_record.json", "run.json", "part-00000.parquet"} <= {
        name.rpartition("/")[2] for name in store.failed
    }
    print(f"{len(store.failed)} writes failed")


def test_the_first_stages(night, tmp_path):
    fail_each_write(night, tmp_path, "cut short", "vocab")


@pytest.mark.slow
@pytest.mark.parametrize("kind", failing.STORED)
@pytest.mark.parametrize("store", ["disk", "s3", "gcs", "azure"], indirect=True)
def test_every_stage_that_spark_builds(night, tmp_path, kind):
    fail_each_write(night, tmp_path, kind, ALL)


@pytest.mark.parametrize("stage", ["tokenize", "cooccur", "termdoc"])
def test_a_file_that_a_task_wrote_is_missed_if_the_driver_does_not_see_it(
    night, stage, monkeypatch
):
    """As when it was deleted meanwhile, or a store's listing lags behind."""
    files = Location.files

    def without_a_part(folder):
        hides = f"/stages/{stage}/" in folder.key
        return {n: f for n, f in files(folder).items() if not (hides and re.search("part-?0", n))}

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="was written, but"):
        patch.setattr(Location, "files", without_a_part)
        night(stage)
    assert stage in night(stage).outcome.built

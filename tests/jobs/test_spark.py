"""Starting Spark from its archive of classes, and how work is spread over tasks."""

import os
import random
import shutil
from pathlib import Path

import psutil
import pytest

import nnlm
from jobs.spark import tasks
from jobs.spark.cluster import LITTLE_BYTES
from jobs.spark.internals import own_jvm
from jobs.spark.java import class_archive_options
from nnlm.store.results import Tokenized
from tests.operations.processes import TOKENIZED, run_nnlm, write_corpus


def archives_mapped_by(cluster):
    cluster.start().result()
    jvm = psutil.Process(own_jvm().pid)
    return [Path(each.path) for each in jvm.memory_maps() if "/nnlm/classes/" in each.path]


def test_the_jvm_maps_the_archive_from_the_cache(cluster):
    (archive,) = archives_mapped_by(cluster)
    assert archive.is_relative_to(os.environ["XDG_CACHE_HOME"])


@pytest.mark.slow
def test_a_damaged_archive_does_not_stop_a_run(cluster, tmp_path):
    (archive,) = archives_mapped_by(cluster)
    cache = shutil.copytree(os.environ["XDG_CACHE_HOME"], tmp_path / "cache")
    (copy := cache / "nnlm/classes" / archive.name).chmod(0o600)
    with copy.open("r+b") as file:
        file.seek(1 << 20)
        file.write(bytes(copy.stat().st_size // 2))
    corpus = write_corpus(tmp_path / "corpus.txt")
    job = ["job", corpus, "-o", tmp_path / "out", "--only=vocab", TOKENIZED]
    run_nnlm(*job, env={"XDG_CACHE_HOME": cache})
    assert nnlm.load(tmp_path / "out").stages.need(Tokenized).result.records_kept == 3000


def test_a_java_that_makes_no_archive_is_asked_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    rehearsals = []
    assert [class_archive_options(rehearsals.append) for _ in range(2)] == ["", ""]
    assert len(rehearsals) == 1


@pytest.mark.parametrize(
    ("total_bytes", "numbers"), [(LITTLE_BYTES - 1, [0, 0, 0]), (LITTLE_BYTES, [0, 1, 2])]
)
def test_little_work_is_one_task(cluster, total_bytes, numbers):
    def with_task(item):
        from pyspark import TaskContext

        return item, TaskContext.get().partitionId()

    results = cluster.map(with_task, [*"abc"], step="telling", total_bytes=total_bytes)
    assert results == list(zip("abc", numbers, strict=True))


def test_a_task_whose_input_broke_off_does_no_work():
    def scatter(name):
        return [(0, name + b"1"), (1, b"for another"), (0, name + b"2")] if name else []

    sent = [tasks.scatter_blocks(scatter, 2, each) for each in enumerate([b"a", b"", b"c"])]
    rows = [row for some in sent for row in some if row[0] == 0]
    random.Random(0).shuffle(rows)
    whole = tasks.gather_blocks(lambda _, blocks: blocks, 3, 0, rows)
    assert whole == [[b"a1", b"a2", b"c1", b"c2"]]
    for lost in range(len(rows)):
        for arrived in (rows[:lost], rows[:lost] + rows[lost + 1 :]):
            with pytest.raises(RuntimeError, match="broke off"):
                tasks.gather_blocks(lambda *_: pytest.fail("it went to work"), 3, 0, arrived)

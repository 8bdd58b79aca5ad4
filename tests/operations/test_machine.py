"""Machines unlike a developer's: another Spark, tight limits, quotas and managed clusters."""

import signal
import sys

import pytest
from typer.testing import CliRunner

from flows.cli import app
from jobs.failures import explain_failure
from jobs.spark.cluster import Cluster
from jobs.spark.session import DYNAMIC_KEY, executor_settings
from nnlm.errors import NnlmError, TransientError
from nnlm.settings.spark import SparkSettings
from tests.operations.processes import (
    TOKENIZED,
    Started,
    own_namespaces,
    run_nnlm,
    write_corpus,
)

OVERHEAD = "spark.executor.memoryOverhead"


@pytest.fixture
def small_job(tmp_path):
    return [write_corpus(tmp_path / "text.txt"), "-o", tmp_path / "out", TOKENIZED]


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (None, "there is no Spark in it"),
        ("3.4.4", "Spark 3.4.4. nnlm runs on Spark 3.5 to"),
        ("3.5.6-amzn-0", "Spark 3.5.6, but this program has already imported pyspark 4"),
    ],
)
def test_an_unusable_spark_home_is_named_and_not_retried(tmp_path, monkeypatch, version, cause):
    import pyspark

    monkeypatch.setattr(pyspark, "__version__", "4.3.0")
    for name in ("bin/spark-submit", f"jars/spark-core_2.12-{version}.jar") if version else ():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    monkeypatch.setenv("SPARK_HOME", str(tmp_path))
    with pytest.raises(NnlmError, match=f"SPARK_HOME is '{tmp_path}'.*{cause}") as caught:
        Cluster(SparkSettings(), tmp_path / "log").start()
    assert not isinstance(caught.value, TransientError)


@pytest.mark.parametrize(
    ("limit", "advice"),
    [("-n 64", "open files (ulimit -n) is 64"), ("-v 2000000", "memory (ulimit -v) is 2000000")],
)
def test_a_limit_that_stops_java_is_named_with_javas_own_words(small_job, tmp_path, limit, advice):
    limited = ["sh", "-c", f'ulimit {limit} && exec "$@"', "-", "nnlm", "job"]
    env = {"OPENBLAS_NUM_THREADS": 1}  # Its buffers alone would pass the limit on many cores.
    with Started(*limited, *small_job, "--only=vocab", cwd=tmp_path, env=env) as job:
        said = job.finish(1)
    assert "did not start. It said: " in said and advice in said and "Install Java" not in said


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["TMPDIR", "SPARK_LOCAL_DIRS"])
def test_a_killed_jvm_is_reported_and_leaves_no_files(small_job, tmp_path, variable):
    (temporary := tmp_path / "spark's files").mkdir()
    many = "--set=spark.partitions=300"
    with Started(
        "nnlm", "job", *small_job, "--only=ngrams", many, env={variable: temporary}
    ) as job:
        job.wait_to_say("ngrams: building")
        assert list(temporary.rglob("blockmgr-*"))
        (jvm,) = job.family("SparkSubmit")
        jvm.send_signal(signal.SIGKILL)
        said = job.finish(1)
    assert "its JVM was killed by SIGKILL" in said and "Traceback" not in said
    assert not list(temporary.iterdir())


@pytest.mark.slow
def test_slots_are_counted_by_what_a_task_needs(small_job):
    settings = ["--set=spark.master=local[4]", "--set=spark.conf.spark.task.cpus=2"]
    said = run_nnlm("check", *small_job, *settings, "--set=spark.training_ranks=3", status=1)
    assert "spark.training_ranks is 3, but there are 2 task slots" in said


@pytest.mark.slow
def test_a_driver_in_a_yarn_container_starts_spark_before_it_lists_anything(tmp_path):
    submit = ["spark-submit", "--master=local[1]", run_nnlm("submit-path").strip()]
    arguments = [tmp_path / "missing", "-o", tmp_path / "out"]
    env = {"CONTAINER_ID": "container_1_0001_01_000001", "LOCAL_DIRS": tmp_path}
    with Started(*submit, *arguments, env=env) as job:
        before, _, error = job.finish(1).partition("Error: ")
    assert "Running Spark version" in before and "missing" in error


@pytest.mark.parametrize(
    ("task_memory_mb", "given", "overhead"),
    [
        (1024, {}, "3072m"),
        (200, {"spark.executor.cores": "4", "spark.task.cpus": "2"}, "2024m"),
        (1024, {OVERHEAD: "1g"}, None),
        (1024, {"spark.executor.pyspark.memory": "2g"}, None),
    ],
)
def test_executors_ask_for_their_pythons_memory(task_memory_mb, given, overhead):
    settings = SparkSettings(task_memory_mb=task_memory_mb)
    assert executor_settings(settings, given).get(OVERHEAD) == overhead


def test_dynamic_allocation_is_turned_off_only_for_barrier_tasks():
    given = {DYNAMIC_KEY: "true", OVERHEAD: "1g"}
    assert executor_settings(SparkSettings(), given) == {}
    fixed = {DYNAMIC_KEY: "false", "spark.executor.instances": "5"}
    assert executor_settings(SparkSettings(training_ranks=5), given) == fixed


@pytest.mark.parametrize(
    "report",
    [
        "Reason: Container killed by YARN for exceeding physical memory limits. 1.5 GB of 1.4 GB",
        "The executor with id 1 exited with exit code 137. termination reason: OOMKilled",
    ],
)
def test_an_executor_killed_for_its_memory_is_not_retried(report):
    error = explain_failure(f"SparkException: ExecutorLostFailure. {report}", "counting")
    assert OVERHEAD in str(error) and not isinstance(error, TransientError)


QUOTA = """
from pathlib import Path
from types import SimpleNamespace
from jobs.spark.session import _defaults
from jobs.training.ranks import _default_processes

Path("/sys/fs/cgroup/cpu.max").write_text("100000 100000")
job = SimpleNamespace(train=SimpleNamespace(device="cpu"), tokens=10**9)
print(_default_processes(job), _defaults("local[*]")["spark.driver.memory"])
"""


def test_a_containers_quota_of_one_core_sizes_training_and_the_heap():
    script = 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"'
    with Started(
        *own_namespaces("--mount"), "sh", "-c", script, "-", sys.executable, "-c", QUOTA
    ) as python:
        assert python.finish().split() == ["1", "896m"]


@pytest.mark.parametrize("command", ["run", "job", "check", "serve"])
def test_building_on_windows_is_refused_in_plain_words(command, small_job, monkeypatch):
    monkeypatch.setattr("jobs.command.sys", type("Windows", (), {"platform": "win32"}))
    with pytest.raises(NnlmError, match="WSL"):
        CliRunner().invoke(app, [command, *map(str, small_job)], catch_exceptions=False)

"""A standalone master with two workers, and an S3 server."""

import shutil
import sys

import pytest

import nnlm
from benchmarks.faults import table_digests
from jobs.spark.session import DYNAMIC_KEY
from nnlm.store.location import Location
from tests.operations.compose import PASSWORD
from tests.operations.conftest import S3_KEYS
from tests.operations.prefect_api import PrefectApi
from tests.operations.processes import (
    ENDLESS_TRAINING,
    SMALL_MODEL,
    TOKENIZED,
    Started,
    add_namesakes,
    is_training,
    run_nnlm,
    wait_for,
    write_corpus,
)

RANK = "nnlm.neural.rank"
SECRETS = (S3_KEYS["AWS_SECRET_ACCESS_KEY"], PASSWORD)


@pytest.fixture(scope="module")
def stack(bucket, stack):
    """Started after the store, so that the workers have its keys."""
    return stack


@pytest.fixture(scope="module")
def corpus(stack):
    return write_corpus(stack.folder / "corpus/text.txt")


def on_cluster(stack, command, *arguments):
    return Started("nnlm", command, *arguments, f"--set=spark.master={stack.master}", env=stack.env)


def on_workers(stack, word):
    return [process for worker in stack.workers for process in worker.family(word)]


def test_spark_submit_to_s3_equals_a_local_run_though_a_worker_dies_in_a_shuffle(
    stack, bucket, corpus, build, tmp_path
):
    text, output = Location.parse(f"{bucket}/新闻 [1]/50%.txt"), Location.parse(f"{bucket}/out 1")
    text.write_bytes(corpus.read_bytes())
    script = run_nnlm("submit-path").strip()
    settings = [TOKENIZED, *SMALL_MODEL, "--set=train.epochs=1", "--set=spark.partitions=5"]
    settings.append("--only=default,arpa")
    submit = ["spark-submit", "--master", stack.master, script, text.parent, "-o", output]
    victim = stack.workers[0]
    with Started(*submit, *settings, env=stack.env, cwd=add_namesakes(tmp_path)) as job:
        job.wait_to_say("ngrams: building")
        before = set(victim.home.glob("local/**/shuffle_*.index"))
        job.wait_for(lambda: set(victim.home.glob("local/**/shuffle_*.index")) - before)
        job.assert_listens_on_loopback_only()
        commands = [" ".join(p.cmdline()) for p in (*job.family("java"), *victim.family("java"))]
        victim.kill_all()
        stack.add_workers(1)
        said = job.finish()
    assert "Lost executor" in said

    run, local = (
        nnlm.load(output),
        build([text.parent], "arpa,cooccur,termdoc", text__tokenizer="whitespace"),
    )
    assert table_digests(run) == table_digests(local)
    word = run.vocabulary.tokens[3].as_py()
    assert run.predict(word, model="mix") and run.similar(word) and run.similar(word, vectors="svd")
    stored = [(output / name).read_bytes().decode("latin-1") for name in output.file_sizes()]
    assert not [s for s in SECRETS for text in (said, *commands, *stored) if s in text]


@pytest.mark.slow
def test_a_packed_environment_serves_workers_that_lack_the_project(stack, corpus, build, tmp_path):
    arguments = [corpus, "-o", tmp_path / "out", "--only=vocab"]
    bare = f"--set=spark.conf.spark.pyspark.python={sys._base_executable}"
    with on_cluster(stack, "job", *arguments, bare) as job:
        assert "Error: The executors' Python cannot run nnlm" in job.finish(1)

    archive = tmp_path / "packed env.tar.gz"
    run_nnlm("pack", archive, "--no-torch")
    with on_cluster(stack, "job", *arguments, bare, f"--set=spark.environment={archive}") as job:
        job.wait_to_say("tokenize: done")
        mapped = [area.path for p in on_workers(stack, "pyspark") for area in p.memory_maps()]
        job.finish()
    archive.unlink()
    for folder in stack.folder.glob("worker-*/work/*/*/environment"):
        folder.unlink() if folder.is_symlink() else shutil.rmtree(folder)
    assert any("llvmlite" in path for path in mapped)
    assert not [
        path for path in mapped if path.startswith((sys.prefix, f"{sys.base_prefix}/lib/python"))
    ]
    assert table_digests(nnlm.load(tmp_path / "out")) == table_digests(build(corpus, "vocab"))


@pytest.mark.slow
def test_barrier_training_fails_with_a_rank_and_then_succeeds(
    stack, corpus, build, tmp_path, monkeypatch
):
    output = tmp_path / "out"
    build(corpus, "windows", out=output, text__tokenizer="whitespace", model__context=4)
    published = (output / "latest").resolve()
    arguments = [corpus, "-o", output, "--only=train", TOKENIZED, "--set=spark.training_ranks=2"]
    # As managed clusters have it. Spark refuses barrier tasks then.
    managed = shutil.copytree(stack.env["SPARK_CONF_DIR"], tmp_path / "conf")
    with (managed / "spark-defaults.conf").open("a") as defaults:
        defaults.write(f"{DYNAMIC_KEY} true\n")
    monkeypatch.setitem(stack.env, "SPARK_CONF_DIR", managed)
    with on_cluster(stack, "job", *arguments, *ENDLESS_TRAINING) as job:
        job.wait_for(lambda: is_training(output))
        ranks = on_workers(stack, RANK)
        assert len(ranks) == 2 and not job.family(RANK)
        ranks[1].kill()
        said = job.finish(1)
    assert "Error: Training rank" in said and "Traceback" not in said
    wait_for(lambda: not on_workers(stack, RANK))
    assert (output / "latest").resolve() == published

    with on_cluster(stack, "job", *arguments, *SMALL_MODEL, "--set=train.epochs=3") as job:
        job.finish()
    run = nnlm.load(output)
    perplexity = run.score_file(corpus, model="nnlm")["perplexity"]
    assert perplexity < len(run.vocabulary) / 2


@pytest.mark.slow
def test_check_counts_the_slots_and_tries_the_ranks_together(stack, corpus, tmp_path):
    arguments = [corpus, "-o", tmp_path / "out", TOKENIZED, "--set=spark.training_ranks=2"]
    with on_cluster(stack, "check", *arguments) as check:
        said = check.finish()
    assert "2 task slots" in said and "2 reach each other, and PyTorch" in said
    dynamic = {DYNAMIC_KEY: "true", "spark.dynamicAllocation.maxExecutors": 3}
    arguments += [f"--set=spark.conf.{key}={value}" for key, value in dynamic.items()]
    with on_cluster(stack, "check", *arguments) as check:
        said = check.finish(1)
    assert "3 task slots" in said and "under dynamic allocation" in said


@pytest.mark.slow
def test_the_compose_services_run_the_flow_on_the_cluster_behind_a_password(stack, corpus):
    server = stack.start("prefect")
    server.wait_to_say("UI is at")
    with pytest.raises(AssertionError, match="401"):
        PrefectApi(stack.prefect).get("/hello")
    runner = stack.start("runner", TOKENIZED, "--only=vocab")
    api = PrefectApi(stack.prefect, ("nnlm", PASSWORD))
    (deployment,) = runner.wait_for(lambda: api.post("/deployments/filter"))
    run = api.start_run(deployment)
    assert runner.wait_for(lambda: api.final_state(run))["type"] == "COMPLETED", runner.output
    assert nnlm.load(stack.folder / "output").settings["spark.master"] == stack.master
    assert not [s for s in SECRETS if s in str([deployment, api.logs(run), api.artifacts(run)])]

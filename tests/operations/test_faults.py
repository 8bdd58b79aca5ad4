"""Kills at random moments, failing tasks, a lost JVM and a full disk."""

import shlex

import pytest
from pyspark import TaskContext

import nnlm
from benchmarks.faults import kill_and_resume, moments, table_digests
from jobs.spark import tasks
from jobs.spark.internals import own_jvm
from nnlm.errors import TransientError
from tests.operations.processes import TOKENIZED, Started, own_namespaces, write_corpus

OUTPUTS = "arpa,cooccur,termdoc"


@pytest.mark.slow
def test_a_short_seeded_fault_run(build, tmp_path):
    corpus, earlier = write_corpus(tmp_path / "text.txt"), tmp_path / "earlier"
    build(write_corpus(tmp_path / "old.txt", 1), OUTPUTS, out=earlier, text__tokenizer="whitespace")
    clean = build(corpus, OUTPUTS, text__tokenizer="whitespace")
    arguments = [str(corpus), f"--only={OUTPUTS}", TOKENIZED]
    for number, moment in enumerate(moments(clean, count=2, seed=0)):
        assert kill_and_resume(arguments, earlier, tmp_path / str(number), moment, clean) == []


def test_tasks_that_fail_once_after_their_work_change_nothing(build, tmp_path, monkeypatch):
    def failing_once(name):
        def attempt(*arguments):
            result = getattr(tasks, name)(*arguments)  # On a worker, where it is not replaced.
            result = list(result) if name == "scatter_blocks" else result
            if TaskContext.get().attemptNumber() == 0:
                (tmp_path / "failed").touch()
                raise OSError("a passing fault")
            return result

        return attempt

    corpus = write_corpus(tmp_path / "text.txt")
    clean = build(corpus, OUTPUTS, text__tokenizer="whitespace")
    for name in ("call", "scatter_blocks", "gather_blocks"):
        monkeypatch.setattr(tasks, name, failing_once(name))
    retried = build(corpus, OUTPUTS, text__tokenizer="whitespace")
    assert (tmp_path / "failed").exists()
    assert table_digests(retried) == table_digests(clean)
    for stage in ("tokenize", "vocab", "ngrams", "cooccur"):
        assert retried.stages[stage].facts == clean.stages[stage].facts


def test_a_lost_jvm_may_pass_and_the_next_try_has_a_new_one(cluster):
    cluster.start().result()
    jvm = own_jvm()
    jvm.kill()
    jvm.wait()
    with pytest.raises(TransientError, match="Spark failed"):
        cluster.map(abs, [-1], step="a step")
    assert cluster.map(abs, [-1, -2], step="a step") == [1, 2]


def test_a_full_disk_gives_one_message_and_loses_nothing(build, tmp_path):
    own_mounts = own_namespaces("--mount")
    corpus, earlier = write_corpus(tmp_path / "text.txt"), tmp_path / "earlier"
    first = build(corpus, "vocab", out=earlier, text__tokenizer="whitespace")
    size = sum(file.lstat().st_blocks * 512 for file in earlier.rglob("*")) + 300_000
    script = f"""
        mkdir disk && mount -t tmpfs -o size={size} none disk && cp -a earlier disk/out || exit 9
        nnlm job {shlex.quote(str(corpus))} -o disk/out --only={OUTPUTS} {TOKENIZED}
        status=$?; cp -a disk/out roomy; exit $status
    """
    with Started(*own_mounts, "sh", "-c", script, cwd=tmp_path) as job:
        said = job.finish(1)
    assert "Error: The disk is full" in said and "Traceback" not in said
    assert table_digests(nnlm.load(tmp_path / "roomy")) == table_digests(first)

    resumed = build(corpus, OUTPUTS, out=tmp_path / "roomy", text__tokenizer="whitespace")
    assert not {"tokenize", "vocab", "encode"} & set(resumed.outcome.built)
    assert table_digests(resumed) == table_digests(
        build(corpus, OUTPUTS, text__tokenizer="whitespace")
    )

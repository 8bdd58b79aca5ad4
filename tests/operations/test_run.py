"""`nnlm run` with no server set up, and what ends it."""

import os
import signal

import pytest

import nnlm
from tests.operations.processes import (
    ENDLESS_TRAINING,
    PROGRESS,
    ROOT,
    TOKENIZED,
    Started,
    free_ports,
    is_training,
    run_nnlm,
    write_corpus,
)


@pytest.mark.parametrize(
    ("stop", "status", "in_training"),
    [
        (signal.SIGINT, 130, False),
        pytest.param(signal.SIGTERM, 143, True, marks=pytest.mark.slow),
        (signal.SIGKILL, -9, True),
    ],
)
def test_a_signal_leaves_no_process_and_the_next_run_resumes(
    build, tmp_path, stop, status, in_training
):
    corpus, output = write_corpus(tmp_path / "text.txt"), tmp_path / "out"
    arguments = [corpus, "-o", output, "--only=train", TOKENIZED, *ENDLESS_TRAINING]
    with Started("nnlm", "run", *arguments) as run:
        run.wait_to_say("documents: building")
        if in_training:
            run.wait_for(lambda: is_training(output))
            with pytest.raises(nnlm.NnlmError, match="Another run is writing"):
                build(corpus, "vocab", out=output)
        assert run.family("java") and run.family("flows.server")
        run.assert_listens_on_loopback_only()
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(run.process.pid, stop)
        assert "Traceback" not in run.finish(status)
    resumed = build(corpus, "vocab", out=output, text__tokenizer="whitespace")
    assert "tokenize" not in resumed.outcome.built


@pytest.mark.slow
def test_killing_spark_submit_ends_its_driver_and_ranks(build, tmp_path):
    corpus, output = write_corpus(tmp_path / "text.txt"), tmp_path / "out"
    build(corpus, "windows", out=output, text__tokenizer="whitespace", model__context=4)
    arguments = [corpus, "-o", output, "--only=train", TOKENIZED, *ENDLESS_TRAINING]
    with Started("spark-submit", ROOT / "jobs/submit.py", *arguments) as job:
        job.wait_for(lambda: is_training(output))
        job.process.kill()
        job.finish(-signal.SIGKILL)


def test_a_failure_is_one_message(tmp_path):
    arguments = [write_corpus(tmp_path / "text.txt"), "-o", tmp_path / "out", TOKENIZED]
    said = run_nnlm("run", *arguments, "--set=vocab.min_count=999999", status=1).splitlines()
    message, log = [line for line in said if not PROGRESS.match(line)]
    assert message.startswith("Error: ") and "min_count" in message
    assert log.startswith("The log is ")
    with pytest.raises(nnlm.NnlmError, match="no finished run"):
        nnlm.load(tmp_path / "out")


def test_a_server_that_is_not_there_is_named(build, tmp_path):
    corpus, (port,) = write_corpus(tmp_path / "text.txt"), free_ports(1)
    build(corpus, "vocab", out=tmp_path / "out")
    env = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    said = run_nnlm("run", corpus, "-o", tmp_path / "out", "--only=vocab", status=1, env=env)
    assert said.startswith("Error: The Prefect server at PREFECT_API_URL cannot be used")

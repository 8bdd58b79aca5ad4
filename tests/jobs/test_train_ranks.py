"""Real training processes: agreement between any number of them, and how they end."""

import subprocess
import sys

import numpy as np
import psutil
import pytest
import torch

from jobs.training import ranks as launching
from jobs.training.ranks import RANK_MODULE, run_ranks
from nnlm.errors import NnlmError, TransientError
from nnlm.ids.special import BOS
from nnlm.neural.job import RENDEZVOUS_VARIABLE
from nnlm.neural.process_group import common_backend
from nnlm.neural.state import read_checkpoint
from nnlm.process.progress import unwatched
from tests.nnlm.neural.toy import toy_job, toy_stream, weights_of

TEXT, VALID = toy_stream(8000), toy_stream(7, seed=1)
STEADY = {"epochs": 2, "batch_size": 256, "dropout": 0.0, "candidates": 30}
ENDLESS = {"epochs": 100_000, "processes": 2}


def run(job, progress=unwatched):
    return run_ranks(job, job.scratch / "job.json", progress)


def ranks_below(process):
    return [child for child in process.children(recursive=True) if RANK_MODULE in command_of(child)]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    job = toy_job(tmp_path_factory.mktemp("alone"), TEXT, VALID, processes=1, **STEADY)
    run(job)
    return job


def assert_same_model(job, other):
    torch.testing.assert_close(weights_of(job), weights_of(other), atol=2e-4, rtol=1e-3)
    found, expected = job.outcome.read_json(), other.outcome.read_json()
    assert found["tokens"] == expected["tokens"] == 16_000
    assert found["valid_perplexity"] == pytest.approx(expected["valid_perplexity"], rel=1e-4)


@pytest.mark.parametrize("ranks", [2, 3])
def test_any_number_of_ranks_gives_the_same_model(tmp_path, alone, ranks, caplog):
    caplog.set_level("INFO")
    job = toy_job(tmp_path, TEXT, VALID, processes=ranks, **STEADY)
    assert run(job)["ranks"] == ranks
    assert "Epoch 2" in caplog.text and "Warning" not in caplog.text
    assert_same_model(job, alone)


def test_fewer_examples_than_ranks(tmp_path):
    job = toy_job(tmp_path, np.array([BOS, 5, 6]), processes=3, epochs=2, precision="auto")
    assert run(job)["tokens"] == 4


def test_killed_on_two_ranks_and_resumed_on_three(tmp_path, alone):
    def kill_a_rank(*_):
        for rank in ranks_below(psutil.Process()):
            if rank.environ().get("RANK") == "1":
                rank.kill()

    job = toy_job(tmp_path, TEXT, VALID, processes=2, checkpoint_minutes=0.0, **STEADY)
    with pytest.raises(TransientError, match="rank 1 was killed by SIGKILL"):
        run(job, kill_a_rank)
    assert not ranks_below(psutil.Process())
    stopped_at = read_checkpoint(job.checkpoint)[0].tokens
    assert 0 < stopped_at < 16_000

    reports = []
    job = toy_job(tmp_path, TEXT, VALID, processes=3, **STEADY)
    run(job, lambda step, done, *_: reports.append(done))
    assert reports[0] > stopped_at
    assert_same_model(job, alone)


UNEQUAL_RANK = """
import os, sys, time
from pathlib import Path
import psutil
from nnlm.neural import rank, training

is_first, noted = os.environ["RANK"] == "0", Path(sys.argv[1] + ".pid")
training.has_fast_bfloat16 = lambda device: is_first
save = training.save_network

def save_after_the_other_has_left(*arguments):
    while psutil.pid_exists(int(noted.read_text())):
        time.sleep(0.05)
    save(*arguments)

training.save_network = save_after_the_other_has_left
if not is_first:
    noted.write_text(str(os.getpid()))
rank.main()
"""


def test_unequal_ranks_agree_on_a_precision_and_none_waits_for_the_saving(
    tmp_path, alone, monkeypatch
):
    command = [sys.executable, "-c", UNEQUAL_RANK]
    monkeypatch.setattr(launching, "rank_command", lambda job: [*command, str(job), "--supervised"])
    job = toy_job(tmp_path, TEXT, VALID, processes=2, precision="auto", stall_minutes=2, **STEADY)
    assert run(job)["precision"] == "float32"
    assert_same_model(job, alone)


WHOLE_TABLES = """
from nnlm.neural import rank, rows
rows.RowOptimizer.step_rows = rows.RowOptimizer.step_tables
rank.main()
"""


def test_ranks_that_all_reduce_whole_tables_as_gpus_do_give_the_same_model(
    tmp_path, alone, monkeypatch
):
    command = [sys.executable, "-c", WHOLE_TABLES]
    monkeypatch.setattr(launching, "rank_command", lambda job: [*command, str(job), "--supervised"])
    job = toy_job(tmp_path, TEXT, VALID, processes=2, **STEADY)
    run(job)
    assert_same_model(job, alone)


@pytest.mark.parametrize(
    ("cards", "backend"),
    [("ab", "nccl"), ("a", "nccl"), ("aba", "gloo"), (["a", None], "gloo"), ([None], "gloo")],
)
def test_nccl_is_chosen_only_if_each_rank_has_a_card_of_its_own(cards, backend):
    assert common_backend(cards) == backend


def test_a_stalled_rank_fails_the_run_and_is_ended(tmp_path):
    def freeze(*_):
        for rank in ranks_below(psutil.Process()):
            rank.suspend()

    job = toy_job(tmp_path, TEXT, epochs=100_000, processes=1, stall_minutes=0.1)
    with pytest.raises(TransientError, match=r"no progress for 0.1 minutes.*train.stall_minutes"):
        run(job, freeze)
    assert not ranks_below(psutil.Process())


def test_a_failing_rank_gives_its_own_error(tmp_path):
    job = toy_job(tmp_path, TEXT, processes=2, epochs=1)
    job.folder.write_bytes(b"a file, where the first rank wants a folder")
    with pytest.raises(TransientError, match="rank 0 failed: FileExistsError"):
        run(job)


def test_divergence_is_not_worth_a_retry(tmp_path):
    with pytest.raises(NnlmError, match="diverged") as caught:
        run(toy_job(tmp_path, TEXT, learning_rate=1000.0))
    assert not isinstance(caught.value, TransientError)


PARENT = """
import sys
from jobs.training import ranks as launching
from nnlm.neural.process_group import common_backend
from jobs.training.ranks import run_ranks
from nnlm.neural.job import Job
job = Job.model_validate_json(sys.argv[1])
run_ranks(job, job.scratch / "job.json", lambda *_: print("training", flush=True))
"""


def test_ranks_keep_to_loopback_ignore_local_packages_and_die_with_their_parent(tmp_path):
    (tmp_path / "nnlm").mkdir()
    (tmp_path / "nnlm" / "__init__.py").write_text("raise SystemExit('shadowed')")
    job = toy_job(tmp_path, TEXT, **ENDLESS)
    command = [sys.executable, "-P", "-c", PARENT, job.model_dump_json()]
    with psutil.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline() == b"training\n"
            ranks = ranks_below(parent)
            hosts = {link.laddr.ip for rank in ranks for link in rank.net_connections()}
        finally:
            parent.kill()
    assert len(ranks) == 2 and hosts and hosts <= {"127.0.0.1", "::1"}
    _, lingering = psutil.wait_procs(ranks, timeout=10)
    assert all(rank.status() == psutil.STATUS_ZOMBIE for rank in lingering)


def test_two_torchrun_nodes_train_together(tmp_path, alone, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # Nodes and ranks meet in files, because torchrun's TCP stores listen on every interface.
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    monkeypatch.setenv(RENDEZVOUS_VARIABLE, f"file://{tmp_path}/ranks")
    shared = ["--nnodes=2", "--local-addr=127.0.0.1", "--rdzv-id=test", "--rdzv-backend=c10d"]
    shared += ["--rdzv-conf=store_type=file", f"--rdzv-endpoint={tmp_path}/nodes"]
    job = toy_job(tmp_path, TEXT, VALID, torchrun=shared, **STEADY)
    entry = ["-m", RANK_MODULE, str(job.scratch / "job.json")]
    with subprocess.Popen(
        [sys.executable, "-m", "torch.distributed.run", *shared, *entry]
    ) as other:
        try:
            assert run(job)["ranks"] == 2
            assert other.wait(timeout=60) == 0
        finally:
            other.terminate()
    assert_same_model(job, alone)

"""Training speed. OUT is a run with windows: `nnlm job CORPUS -o OUT --only windows`.

baseline  plain PyTorch for a fixed time, at each of the given rates and batch sizes
ours      our trainer, stopped at the given time
ranks     one rank against two, each with one thread and the same batch
gpu       NCCL, CUDA ranks over gloo, agreement with the CPU, and the race with the baseline
"""

import argparse
import itertools
import json
import math
import os
import sys
import tempfile
import time
import uuid
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.neural_baseline import train_baseline
from jobs.training.ranks import run_ranks
from nnlm.neural.curve import read_curve
from nnlm.neural.exact import ExactModel
from nnlm.neural.job import RENDEZVOUS_VARIABLE, Job
from nnlm.neural.loader import Loader
from nnlm.neural.plan import make_plan
from nnlm.neural.process_group import join_process_group
from nnlm.neural.weights import load_network
from nnlm.neural.windows import list_row_groups
from nnlm.process.progress import unwatched
from nnlm.settings.models import ModelSettings, TrainSettings
from nnlm.store.location import Location
from nnlm.store.results import Vocab, Windows
from nnlm.store.runs import open_run
from nnlm.store.tables import part_name

AGREEMENT = 0.005
SCALING_ROUNDS = 3


def job_of(output: str, work: Location) -> Job:
    stages = open_run(output).stages
    return Job(
        model=ModelSettings(),
        train=TrainSettings(),
        vocab=stages.need(Vocab).folder / part_name(0),
        windows=stages.need(Windows).folder,
        shards=stages.need(Windows).result.shards,
        folder=work,
        scratch=work,
    )


def varied(job: Job, **settings: Any) -> Job:
    folder = job.scratch / uuid.uuid4().hex
    train = job.train.model_copy(update=settings)
    return job.model_copy(update={"train": train, "folder": folder, "scratch": folder})


def first_row_groups(job: Job, count: int) -> Job:
    """The same network on the start of its text, without validation."""
    plan = make_plan(job.model, job.train, vocab_size=1, tokens=job.tokens)
    name, row_groups = next(iter(job.shards["train"].items()))
    changes = {
        "shards": {"train": {name: row_groups[:count]}, "valid": {}},
        "model": ModelSettings(hidden_dim=plan.shape.hidden_dim),
    }
    return varied(job.model_copy(update=changes), candidates=plan.candidates)


def ours(job: Job) -> dict[str, Any]:
    started = time.perf_counter()
    facts = run_ranks(job, job.scratch / "job.json", unwatched)
    return facts | {"wall": time.perf_counter() - started}


def perplexity(job: Job, trained: Job) -> float:
    """Over all of the job's validation text, as the baseline's is."""
    group = join_process_group(TrainSettings())
    network = load_network(trained.folder).to(group.device)
    row_groups = list_row_groups(job.windows, job.shards["valid"])
    loader = Loader(
        row_groups=row_groups, context=network.shape.context, length=64, sequences=64, group=group
    )
    exact = ExactModel(network)
    total = sum(exact.log_probs(*batch).sum().item() for batch, _ in loader.epoch((0, 0)))
    return math.exp(-total / loader.tokens)


def report(name: str, figures: dict[str, Any]) -> dict[str, Any]:
    rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in figures.items()}
    print(name, json.dumps(rounded), flush=True)
    return figures


def run_baseline(job: Job, options: argparse.Namespace) -> float:
    return min(
        report(f"baseline {rate=} {batch=}", train_baseline(job, options.seconds, rate, batch))[
            "perplexity"
        ]
        for rate, batch in itertools.product(options.rates, options.batches)
    )


def run_ours(job: Job, options: argparse.Namespace) -> float:
    timed = varied(job, max_minutes=options.seconds / 60, epochs=options.epochs)
    return report("ours", ours(timed) | {"perplexity": perplexity(job, timed)})["perplexity"]


def run_scaling(job: Job, options: argparse.Namespace) -> None:
    """The two take turns, since the machine's speed drifts."""
    cores, speeds = sorted(os.sched_getaffinity(0)), []
    for ranks in (1, 2) * SCALING_ROUNDS:
        # Ranks share out the cores that their parent may use.
        os.sched_setaffinity(0, cores[:ranks])
        settings = {"batch_size": options.batches[0] * ranks, "epochs": 1}
        trial = varied(first_row_groups(job, 8 * ranks), processes=ranks, device="cpu", **settings)
        ours(trial)
        # From the curve's first point on, which leaves out the loading of kernels and text.
        curve = read_curve(trial.folder)
        speeds.append(np.ptp(curve["tokens"]) / np.ptp(curve["seconds"]))
        report(f"{ranks=}", {"tokens_per_second": speeds[-1]})
    print(f"two ranks: {sum(speeds[1::2]) / sum(speeds[::2]):.2f}x")


def run_gpu_checks(job: Job, options: argparse.Namespace) -> None:
    if not torch.cuda.is_available():
        sys.exit("These checks need a GPU and a CUDA build of PyTorch.")
    print(torch.cuda.device_count(), torch.cuda.get_device_name(), torch.__version__)
    agreed = _agrees_with_the_cpu(job)
    target = run_baseline(job, options)
    options.seconds /= 2
    if run_ours(job, options) > target or not agreed:
        sys.exit("A check failed.")


def _agrees_with_the_cpu(job: Job) -> bool:
    short = varied(first_row_groups(job, 4), epochs=1, batch_size=4096, dropout=0.0, processes=1)
    exact = varied(short, precision="float32")
    # A torchrun of one process has a process group, and so runs every collective.
    forced = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
    forced.append(f"--rdzv-endpoint={exact.scratch.parent}/nodes")
    trials = {
        "cpu": varied(exact, device="cpu"),
        "cuda": exact,
        "cuda, NCCL forced on one rank": varied(exact, torchrun=forced),
        "cuda, two ranks": varied(exact, processes=2),
        "cuda, bfloat16": short,
    }
    loopback = {"NCCL_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    loopback[RENDEZVOUS_VARIABLE] = f"file://{exact.scratch.parent}/ranks"
    with patch.dict(os.environ, loopback):
        found = [
            report(name, ours(trial) | {"perplexity": perplexity(job, trial)})["perplexity"]
            for name, trial in trials.items()
        ]
    return all(abs(value / found[0] - 1) < AGREEMENT for value in found)


COMMANDS = {"baseline": run_baseline, "ours": run_ours, "ranks": run_scaling, "gpu": run_gpu_checks}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("output", metavar="OUT")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.006])
    parser.add_argument("--batches", type=int, nargs="+", default=[4096])
    parser.add_argument("--epochs", type=int, help="for our trainer, if not its default")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        COMMANDS[options.command](job_of(options.output, Location.parse(work)), options)


if __name__ == "__main__":
    main()

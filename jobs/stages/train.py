"""Trains the neural model on the windows."""

import logging
from importlib import import_module

from jobs.stage import Work
from jobs.training.barrier import run_on_executors
from jobs.training.ranks import run_ranks
from nnlm.errors import NnlmError
from nnlm.neural.job import Job
from nnlm.store.location import Location
from nnlm.store.record import Builds, Built
from nnlm.store.results import NeuralModel, Vocab, Windows
from nnlm.store.runs import open_run
from nnlm.store.tables import part_name

log = logging.getLogger(__name__)


def build(work: Work, windows: Built[Windows], vocab: Built[Vocab]) -> NeuralModel:
    earlier = _earlier_stages(work)
    job = Job(
        model=work.settings.model,
        train=work.settings.train,
        vocab=vocab.folder / part_name(0),
        windows=windows.folder,
        shards=windows.result.shards,
        folder=work.folder,
        scratch=work.scratch,
        warm_model=earlier.need(NeuralModel).folder if earlier else None,
        warm_vocab=earlier.need(Vocab).folder / part_name(0) if earlier else None,
    )
    # The cache has the same path in every run, so other machines can be told it in advance.
    job_file = work.cache / "job.json"
    if work.settings.spark.training_ranks:
        return NeuralModel(**run_on_executors(job, job_file, work.cluster))

    def progress(step: str, done: float, total: float, unit: str) -> None:
        work.progress(step, done, total, unit)
        # `evaluate` will need PyTorch in this process, which is idle once the ranks are training.
        import_module("nnlm.neural.scoring")

    return NeuralModel(**run_ranks(job, job_file, progress))


def _earlier_stages(work: Work) -> Builds | None:
    """The stages of the run to start from, if there is one."""
    place = work.settings.train.warm_start
    if place is None:
        return None
    try:
        stages = open_run(place).stages
        if not stages.find(NeuralModel):
            raise NnlmError(f"train.warm_start: {place} has no neural model. Name a run that has.")
    except NnlmError:
        if Location.parse(place) != Location.parse(work.settings.output or ""):
            raise
        log.info("Nothing to start from yet: this is the output's first model")
        return None
    return stages

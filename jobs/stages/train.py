"""Trains the neural model on the windows."""

from importlib import import_module

from jobs.stage import Work
from jobs.training.barrier import run_on_executors
from jobs.training.ranks import run_ranks
from nnlm.neural.job import Job
from nnlm.store.location import Location
from nnlm.store.record import Builds, Built
from nnlm.store.results import NeuralModel, Vocab, Windows
from nnlm.store.tables import part_name


def build(
    work: Work, windows: Built[Windows], vocab: Built[Vocab], earlier: Builds | None
) -> NeuralModel:
    """`earlier` is the run to start from."""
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
    _take_over_checkpoint(job.checkpoint, work.other_scratch)
    # The cache has the same path in every run, so torchrun's other nodes can be told it in advance.
    job_file = (work.cache if work.settings.train.torchrun else work.scratch) / "job.json"
    if work.settings.spark.training_ranks:
        return NeuralModel(**run_on_executors(job, job_file, work.cluster))

    def progress(step: str, done: float, total: float, unit: str) -> None:
        work.progress(step, done, total, unit)
        # `evaluate` will need PyTorch in this process, which is idle once the ranks are training.
        import_module("nnlm.neural.scoring")

    return NeuralModel(**run_ranks(job, job_file, progress))


def _take_over_checkpoint(own: Location, others: list[Location]) -> None:
    files = [folder / own.name for folder in others]
    newest = max(files, key=lambda file: file.info().mtime_ns or 0, default=None)
    if newest and (data := newest.read_if_there()):
        own.write_bytes(data)

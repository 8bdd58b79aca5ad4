"""From a job to a finished model: set up the network, train it, write what was learned."""

import logging
import math

import pyarrow as pa
import torch

from nnlm.neural.curve import write_curve
from nnlm.neural.job import Job
from nnlm.neural.network import Network, build_network
from nnlm.neural.plan import Plan, make_plan
from nnlm.neural.table import Table
from nnlm.neural.team import Team
from nnlm.neural.trainer import Trainer
from nnlm.neural.vectors import refine_vectors
from nnlm.neural.weights import load_network, load_shape, save_network, warm_start
from nnlm.process.progress import Progress, unwatched
from nnlm.settings.models import ModelSettings
from nnlm.store.record import Facts
from nnlm.store.tables import read_parquet
from nnlm.vectors.arrays import VECTORS_FILE, write_array

log = logging.getLogger(__name__)


def train(job: Job, team: Team, progress: Progress = unwatched) -> None:
    """Every rank calls this. When it returns on any of them, the model and the outcome exist."""
    vocab = read_parquet(job.vocab, ["token", "count"])
    plan = make_plan(_model_settings(job), job.train, vocab_size=len(vocab), tokens=job.tokens)
    log.info("Training on %d tokens, %d x %s: %s", job.tokens, team.size, team.device, plan)
    trainer = Trainer(job, plan, _first_network(job, plan, vocab), vocab["count"].to_numpy(), team)
    trainer.run(progress)
    if team.leads:
        _write_model(trainer, vocab)
        job.outcome.write_json(_facts(trainer))
    team.total(torch.zeros(1))


def _model_settings(job: Job) -> ModelSettings:
    """A warm start keeps the earlier width, even if the corpus has grown into another tier."""
    if job.warm_model is None or job.model.hidden_dim:
        return job.model
    return job.model.model_copy(update={"hidden_dim": load_shape(job.warm_model).hidden_dim})


def _first_network(job: Job, plan: Plan, vocab: pa.Table) -> Network:
    torch.manual_seed(job.train.seed)
    network = build_network(plan.shape, plan.dropout)
    network.adapt(torch.tensor(vocab["count"].to_numpy(), dtype=torch.float64))
    if job.warm_model and job.warm_vocab and not job.checkpoint.exists():
        its_tokens = read_parquet(job.warm_vocab, ["token"])["token"].combine_chunks()
        shared = warm_start(network, vocab["token"], load_network(job.warm_model), its_tokens)
        log.info("Warm start: %d of %d words come from %s", shared, len(vocab), job.warm_model)
    return network


def _write_model(trainer: Trainer, vocab: pa.Table) -> None:
    network, folder = trainer.network.cpu(), trainer.job.folder
    save_network(network, folder)
    write_curve(trainer.course.curve, folder)
    vectors = network.words.weight
    if network.shape.preset == "default":
        vectors = refine_vectors(vectors, vocab, trainer.loader.blocks, trainer.course.tokens)
    write_array(vectors.numpy(), folder / VECTORS_FILE)


def _facts(trainer: Trainer) -> Facts:
    course, network, team = trainer.course, trainer.network, trainer.team
    tables = [layer.weight for layer in network.children() if isinstance(layer, Table)]
    return {
        "epochs": round(course.epochs, 3),
        "tokens": course.tokens,
        "seconds": course.seconds,
        "tokens_per_second": course.tokens / course.seconds,
        "parameters": sum(weight.numel() for weight in [*tables, *network.parameters()]),
        "valid_perplexity": course.best_perplexity if course.best_perplexity < math.inf else None,
        "batch_size": trainer.plan.batch_size,
        "precision": "bfloat16" if trainer.stepper.bfloat16 else "float32",
        "device": team.device.type,
        "ranks": team.size,
        "backend": team.backend,
    }

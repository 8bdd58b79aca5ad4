"""What training starts from: the plan, and a new network or one with an earlier model's weights."""

import logging
from dataclasses import asdict, replace

import pyarrow as pa
import pyarrow.compute as pc
import torch

from nnlm.errors import NnlmError
from nnlm.neural import budget
from nnlm.neural.job import Job
from nnlm.neural.network import Network
from nnlm.neural.plan import SIZES, Plan, make_plan
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.shape import Shape
from nnlm.neural.state import TrainingState
from nnlm.neural.weights import build_network, load_network, load_shape
from nnlm.store.tables import read_parquet

log = logging.getLogger(__name__)

_DIMENSIONS = ("layers", "embedding_dim", "hidden_dim")


def plan_job(
    job: Job, vocab_size: int, group: ProcessGroup, resumed: TrainingState | None, *, bfloat16: bool
) -> tuple[Plan, budget.Choice | None]:
    """With what a time budget chose, which a resumed run keeps whatever it runs on."""
    earlier = job.warm_model and load_shape(job.warm_model)
    job, choice = _with_dimensions_of(earlier, job) if earlier else job, None
    if job.train.max_minutes and job.model.preset == "default":
        if resumed:
            choice = resumed.choice
        else:
            speed = budget.operations_per_second(group, bfloat16=bfloat16)
            choice = budget.choose(job, vocab_size, speed * job.train.max_minutes * 60)
    model = job.model.model_copy(update={"size": choice[0]}) if choice else job.model
    train = job.train.model_copy(update={"epochs": choice[1]}) if choice else job.train
    plan = make_plan(model, train, vocab_size=vocab_size, tokens=job.tokens)
    return replace(plan, shape=_continuing(earlier, plan.shape)) if earlier else plan, choice


def _with_dimensions_of(earlier: Shape, job: Job) -> Job:
    """Unless the settings give them, even if the corpus has grown into another tier."""
    size = SIZES[job.model.size]._asdict() if job.model.size else {}
    given = {key: getattr(job.model, key) or size.get(key) for key in _DIMENSIONS}
    chosen = {key: value or getattr(earlier, key) for key, value in given.items()}
    if job.model.preset == earlier.preset == "default":  # Its windows are the longest there are.
        chosen["context"] = job.model.context or earlier.context
    return job.model_copy(update={"model": job.model.model_copy(update=chosen)})


def _continuing(earlier: Shape, wanted: Shape) -> Shape:
    """The earlier shape with the new vocabulary. It gains no part that it was not trained with."""
    new, old = asdict(wanted), asdict(earlier)
    keys = ("preset", "context", "direct", *_DIMENSIONS)
    if changed := [f"model.{key}={old[key]}" for key in keys if old[key] != new[key]]:
        raise NnlmError(
            "train.warm_start names a model of another shape. "
            f"Set {', '.join(changed)} to match it, or leave train.warm_start out."
        )
    # Bands come and go with the vocabulary's size, but a network with no pointer never has them.
    bands = wanted.bands if earlier.pointer else 0
    return replace(earlier, vocab_size=wanted.vocab_size, bands=bands)


def first_network(job: Job, plan: Plan, vocab: pa.Table) -> Network:
    torch.manual_seed(job.train.seed)
    network, tokens = build_network(plan.shape, plan.dropout), vocab["token"].combine_chunks()
    network.adapt(tokens, torch.tensor(vocab["count"].to_numpy(), dtype=torch.float64))
    if job.warm_model and job.warm_vocab and not job.checkpoint.exists():
        its_tokens = read_parquet(job.warm_vocab, ["token"])["token"].combine_chunks()
        places = torch.tensor(pc.index_in(tokens, its_tokens).fill_null(-1).to_numpy())
        _take_over(network, load_network(job.warm_model), places)
        shared = int((places >= 0).sum())
        log.info("Warm start: %d of %d words come from %s", shared, len(vocab), job.warm_model)
    return network


@torch.no_grad()
def _take_over(network: Network, earlier: Network, places: torch.Tensor) -> None:
    """`places` has each word's id in the earlier model, or -1."""
    weights, shared = earlier.state_dict(), places >= 0
    for name, table in network.tables().items():
        if name in ("words.characters", "pairs"):
            table.weight.copy_(weights[f"{name}.weight"])
        else:
            table.weight[shared] = weights[f"{name}.weight"][places[shared]]
    for name, weight in network.named_parameters():
        if name in weights:  # The number of bands follows the vocabulary.
            weight[: len(weights[name])] = weights[name][: len(weight)]

"""Spends a time budget: the largest network, and the most epochs, that it and the text can use."""

import math
import time

import torch

from nnlm.neural.gated import slots_read
from nnlm.neural.job import Job
from nnlm.neural.plan import SIZES, Plan, make_plan, tier_of
from nnlm.neural.pointer import POINTER_REACH
from nnlm.neural.process_group import ProcessGroup

Choice = tuple[str, int]
"""A size, and a number of epochs."""

# Of the rate at which the device multiplies large matrices, training reaches about this share.
SHARE_OF_PEAK = {"cpu": 0.5, "cuda": 0.25}
MATRIX_SIZE = {"cpu": 768, "cuda": 8192}
# More than so many times the usual epochs only teach the text by heart.
MOST_EPOCHS_FACTOR = 4


def choose(job: Job, vocab_size: int, operations: float) -> Choice:
    """`operations` is how many the budget allows."""

    def affordable(size: str) -> float:
        model = job.model.model_copy(update={"size": size})
        plan = make_plan(model, job.train, vocab_size=vocab_size, tokens=job.tokens)
        return operations / operations_per_token(plan)

    model, usual = job.model, tier_of(job.tokens).epochs
    most = job.train.epochs or MOST_EPOCHS_FACTOR * usual
    fitting = [
        name
        for name, size in SIZES.items()
        if job.tokens >= size.least_text
        and min(affordable(name), most * job.tokens) >= size.least_training
    ]
    is_free = not (model.embedding_dim or model.hidden_dim or model.layers)
    size = model.size or fitting[-1 if is_free else 0]
    return size, job.train.epochs or min(most, math.ceil(affordable(size) / job.tokens))


def operations_per_token(plan: Plan) -> float:
    """The multiplications and additions in the matrix products of a training step."""
    shape, width, hidden = plan.shape, plan.shape.embedding_dim, plan.shape.hidden_dim
    layers = width * hidden * (2 * slots_read(shape) + 4 + 5 * (shape.layers - 2))
    candidates = min(plan.candidates, shape.vocab_size) * (0.75 if shape.bands else 1)
    window = min(POINTER_REACH, shape.context) + plan.sequence_length
    return 6 * (layers + width * candidates) + 4 * width * window


def operations_per_second(group: ProcessGroup, *, bfloat16: bool) -> float:
    """What all ranks together can be expected to reach, each waiting for the slowest."""
    size, dtype = MATRIX_SIZE[group.device.type], torch.bfloat16 if bfloat16 else torch.float32
    matrix, took = torch.randn(size, size, dtype=dtype, device=group.device), []
    for _ in range(20):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        took.append(time.perf_counter() - started)
    own = torch.zeros(group.size)
    own[group.rank] = sorted(took)[len(took) // 2]
    return SHARE_OF_PEAK[group.device.type] * group.size * 2 * size**3 / max(group.total(own))

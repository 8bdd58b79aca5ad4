"""The GPU's way through a training step, on tensors that have a shape and no values.

Reading a value, or a shape that follows from values, fails there as it would in a CUDA graph.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nnlm.neural.loader import Batch
from nnlm.neural.plan import make_plan
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.step import Stepper
from nnlm.neural.weights import build_network
from nnlm.settings.models import ModelSettings, TrainSettings

META, WORDS = torch.device("meta"), 20_000
TOKENS, COUNTS = pa.array(f"w{n}" for n in range(WORDS)), 10**6 // np.arange(1, WORDS + 1)


class OnlyOnDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        # AdamW's fused kernel returns nothing, and has no form for these tensors.
        result = None if "fused_adamw" in str(operation) else operation(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs, result)) if isinstance(t, torch.Tensor)]
        assert all(t.is_meta for t in tensors), f"{operation} has a tensor on the host"
        return result


@dataclass(frozen=True)
class CountingGroup(ProcessGroup):
    sent: list = field(default_factory=list)

    def add_up(self, values):
        self.sent.append(values.nbytes)
        return values


def step(model, group, change=lambda network: None):
    train = TrainSettings(dropout=0.1, batch_size=512)
    plan = make_plan(ModelSettings(**model), train, vocab_size=WORDS, tokens=10**8)
    network = build_network(plan.shape, plan.dropout)
    network.adapt(TOKENS, torch.tensor(COUNTS).double())
    change(network)
    stepper = Stepper(network, plan, COUNTS, group, bfloat16=False)
    ids = torch.empty(4, plan.shape.context + 16, dtype=torch.long, device=META)
    batch = Batch(ids, torch.empty(4, 16, dtype=torch.bool, device=META))
    with OnlyOnDevice():
        stepper.learn(batch)
    return network


@pytest.mark.parametrize(
    "model", [{}, {"layers": 5}, {"preset": "bengio", "direct": True}, {"preset": "tutorial"}]
)
def test_a_step_stays_on_the_device_and_sends_as_much_for_any_number_of_ranks(model):
    for ranks in (8, 64):
        group = CountingGroup(META, size=ranks)
        tables = step(model, group).tables().values()
        assert sorted(group.sent) == sorted(table.weight.nbytes for table in tables)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda values: values * values.max().item(), "meta tensors"),
        (lambda values: values * values[values > 0].mean(), "nonzero"),
        (lambda values: values * torch.ones(()), "on the host"),
    ],
)
def test_a_wait_for_the_device_or_a_tensor_on_the_host_is_caught(fault, message):
    def spoil(network):
        network.first.register_forward_hook(lambda module, inputs, values: fault(values))

    with pytest.raises((RuntimeError, NotImplementedError, AssertionError), match=message):
        step({}, ProcessGroup(META), spoil)

"""One training step, the same for one rank or many, on a CPU or a GPU.

DDP averages the gradients of the dense layers, and `RowOptimizer` those of the tables.
"""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from nnlm.neural.dense import DenseOptimizer
from nnlm.neural.loader import Batch
from nnlm.neural.network import Network
from nnlm.neural.plan import Plan
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.rows import RowOptimizer
from nnlm.neural.softmax import Sampler

# DDP times its first ten steps on the host, which a graph cannot record.
STEPS_BEFORE_CAPTURE = 12


class Stepper:
    def __init__(
        self,
        network: Network,
        plan: Plan,
        counts: np.ndarray,
        group: ProcessGroup,
        *,
        bfloat16: bool,
    ) -> None:
        self.network, self.group, self.bfloat16 = network, group, bfloat16
        self.loss = torch.zeros((), dtype=torch.float64, device=group.device)
        """This rank's summed loss since it was last cleared."""
        self._plan = plan
        self._rate = torch.zeros((), device=group.device)
        self._phase = torch.zeros((), dtype=torch.float64, device=group.device)
        self._samplers = _samplers(network, counts, plan.candidates, group.device)
        network.to(group.device)
        self._dense = DenseOptimizer(network, plan, bfloat16=bfloat16)
        self._rows = RowOptimizer(network.tables(), group, adaptive=not plan.plain_sgd)
        self._model: nn.Module = network
        if group.backend:
            model = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)
            # It would send the tables at every step. The argument's name differs between versions.
            model.broadcast_buffers = False
            self._model = model
        self._graph: tuple[torch.cuda.CUDAGraph, Batch] | None = None
        self._steps = 0

    def step(self, batch: Batch, rate: float, seed: tuple[int, int]) -> None:
        """All randomness comes from `seed`, so a resumed run needs no generator's state."""
        phase, *noise = np.random.SeedSequence(seed).generate_state(1 + self.group.size).tolist()
        self._generator().manual_seed(noise[self.group.rank])
        self._phase.fill_(1e-6 + phase / 2**32 * (1 - 2e-6))
        self._rate.fill_(rate)
        self._steps += 1
        if self._steps == STEPS_BEFORE_CAPTURE and self._can_capture():
            self._capture(batch)
        if self._graph is None:
            self.learn(batch)
            return
        graph, recorded = self._graph
        for slot, value in zip(recorded, batch, strict=True):
            slot.copy_(value)
        graph.replay()

    def state(self) -> dict[str, Tensor]:
        """What the optimisers remember: the tensors themselves, not copies."""
        return self._dense.state | self._rows.state

    def learn(self, batch: Batch) -> None:
        """The device's part of a step, which never waits for it."""
        with self._precision():
            log_probs = self._model(batch.ids, [each.draw(self._phase) for each in self._samplers])
        loss = -log_probs.where(batch.targets, 0).sum()
        # DDP divides by the number of ranks, and a step is to follow the sum over the batch.
        (loss * self.group.size).backward()
        self.loss += loss.detach()
        self._dense.step(self._rate)
        self._rows.step(self._rate * self._plan.row_rate_factor)

    def _precision(self) -> AbstractContextManager[object]:
        if not self.bfloat16:
            return nullcontext()
        return torch.autocast(self.group.device.type, torch.bfloat16, cache_enabled=False)

    def _generator(self) -> torch.Generator:
        device = self.group.device
        return (
            torch.cuda.default_generators[device.index]
            if device.type == "cuda"
            else torch.default_generator
        )

    def _can_capture(self) -> bool:
        return self.group.device.type == "cuda" and self.group.backend != "gloo"

    def _capture(self, batch: Batch) -> None:
        """Record the step's few hundred kernels, collectives included, to launch them as one."""
        graph, recorded = torch.cuda.CUDAGraph(), Batch(*(part.clone() for part in batch))
        stream = torch.cuda.current_stream()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self.learn(recorded)
        self._graph = graph, recorded


def _samplers(
    network: Network, counts: np.ndarray, size: int, device: torch.device
) -> list[Sampler]:
    """Only rare targets meet the bands' candidates, so those can be twice the head's."""
    if network.bands is None:
        return [Sampler(counts, np.ones(len(counts), bool), size, device)]
    is_rare = network.bands.of_word.numpy() > 0
    in_head = max(2, size // 2 - network.shape.bands)
    return [Sampler(counts, ~is_rare, in_head, device), Sampler(counts, is_rare, size, device)]


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu.get_capabilities().get("avx512_bf16", False)

"""The ranks that train one model together, and the few ways in which they talk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from nnlm.errors import NnlmError
from nnlm.neural.job import RENDEZVOUS_VARIABLE


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1
    backend: str | None = None
    """None for a rank that works alone and needs no collectives."""

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def total(self, values: Tensor) -> list[float]:
        """The sums over all ranks. It waits for the device, so call it seldom."""
        values = values.to(self.device, torch.float64, copy=True)
        if self.backend:
            dist.all_reduce(values)
        return values.tolist()

    def gather(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Each tensor of all ranks as [ranks, *shape], in one message of fixed size from each."""
        if not self.backend:
            return [tensor[None] for tensor in tensors]
        # Wide types go first, so that every part starts at a multiple of its element size.
        order = sorted(range(len(tensors)), key=lambda index: -tensors[index].itemsize)
        parts = [tensors[index].flatten().view(torch.uint8) for index in order]
        padding = parts[0].new_zeros(-sum(map(len, parts)) % 8)
        lengths = [*map(len, parts), len(padding)]
        messages = padding.new_empty(self.size, sum(lengths))
        torch.cat([*parts, padding], out=messages[self.rank])
        # Broadcasts work in place, where gloo's all-gather would copy everything twice more.
        for sending in [dist.broadcast(messages[r], r, async_op=True) for r in range(self.size)]:
            sending.wait()
        columns = dict(zip(order, messages.split(lengths, 1), strict=False))
        return [
            columns[index].view(tensor.dtype).unflatten(1, tensor.shape)
            for index, tensor in enumerate(tensors)
        ]


def join_process_group(device_setting: str) -> ProcessGroup:
    """Join the ranks that the environment names, in torchrun's variables. With none, work alone."""
    device = _pick_device(device_setting)
    if "WORLD_SIZE" not in os.environ:
        return ProcessGroup(device)
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # NCCL refuses two ranks on one card.
    own_card = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) <= torch.cuda.device_count()
    backend = "nccl" if device.type == "cuda" and own_card else "gloo"
    dist.init_process_group(
        backend, os.environ.get(RENDEZVOUS_VARIABLE, "env://"), rank=rank, world_size=size
    )
    return ProcessGroup(device, rank, size, backend)


def _pick_device(setting: str) -> torch.device:
    if setting == "cpu" or (setting == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise NnlmError(
            f"train.device is cuda, but PyTorch {torch.__version__} finds no GPU. "
            "Install a CUDA build of PyTorch, or set train.device=cpu."
        )
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    # The default stream cannot be captured as a graph.
    torch.cuda.set_stream(torch.cuda.Stream())
    return device

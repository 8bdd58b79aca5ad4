"""The ranks that train one model together, and the few ways in which they talk."""

import ipaddress
import json
import logging
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import psutil
import torch
import torch.distributed as dist
from torch import Tensor

from nnlm.errors import NnlmError
from nnlm.neural.job import RENDEZVOUS_VARIABLE
from nnlm.settings.models import TrainSettings

log = logging.getLogger(__name__)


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
        return self.add_up(values.to(self.device, torch.float64, copy=True)).tolist()

    def all(self, holds: bool) -> bool:
        """Whether it holds on every rank."""
        return self.total(torch.tensor([holds])) == [self.size]

    def add_up(self, values: Tensor) -> Tensor:
        """The sums over all ranks, in place and without waiting for the device."""
        if self.backend:
            dist.all_reduce(values)
        return values

    def exchange(self, tensors: Sequence[Tensor]) -> list[list[Tensor]]:
        """Every rank's tensors, which may differ in length, in one message from each."""
        lengths = torch.zeros(self.size, len(tensors), dtype=torch.long)
        lengths[self.rank] = torch.tensor([len(tensor) for tensor in tensors])
        row_bytes = torch.tensor([t.shape[1:].numel() * t.itemsize for t in tensors])
        sizes = self.add_up(lengths) * row_bytes
        # Every part starts at a multiple of 8, which suits any type.
        rooms = (sizes + 7) // 8 * 8
        messages = [torch.empty(size, dtype=torch.uint8) for size in rooms.sum(1).tolist()]
        everyone = [
            [
                part[:size].view(like.dtype).view(-1, *like.shape[1:])
                for part, size, like in zip(message.split(room), used, tensors, strict=True)
            ]
            for message, room, used in zip(messages, rooms.tolist(), sizes.tolist(), strict=True)
        ]
        for part, tensor in zip(everyone[self.rank], tensors, strict=True):
            part.copy_(tensor)
        # Broadcasts work in place, where gloo's all-gather would copy everything twice more.
        sendings = [dist.broadcast(m, rank, async_op=True) for rank, m in enumerate(messages)]
        for sending in filter(None, sendings):
            sending.wait()
        return everyone


class Machine(NamedTuple):
    """What a rank tells the others before they choose how to work together."""

    card: str | None
    """The UUID of the GPU that it would use."""
    master: str | None
    """The first rank's IP address, as this one finds it."""


def join_process_group(settings: TrainSettings) -> ProcessGroup:
    """Join the ranks that the environment names, in torchrun's variables. With none, work alone."""
    device = _pick_device(settings.device)
    if "WORLD_SIZE" not in os.environ:
        return ProcessGroup(device)
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # Whoever watches the ranks is to notice a stall first, since it can say more.
    timeout = timedelta(minutes=2 * settings.stall_minutes)
    url = os.environ.get(RENDEZVOUS_VARIABLE, "env://")
    store = next(dist.rendezvous(url, rank, size, timeout=timeout))[0]
    store.set_timeout(timeout)
    machines = _introduce(store, rank, size, device)
    if device.type == "cuda" and not all(machine.card for machine in machines):
        log.warning("Some ranks have no GPU, so all train on the CPU")
        device = torch.device("cpu")
    if masters := [machine.master for machine in (machines[rank], *machines) if machine.master]:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", _interface_towards(masters))
    backend = common_backend([machine.card for machine in machines])
    dist.init_process_group(backend, store=store, rank=rank, world_size=size, timeout=timeout)
    return ProcessGroup(device, rank, size, backend)


def common_backend(cards: Sequence[str | None]) -> str:
    """NCCL needs a card for each rank, and refuses two ranks on one."""
    return "nccl" if all(cards) and len(set(cards)) == len(cards) else "gloo"


def _introduce(store: dist.Store, rank: int, size: int, device: torch.device) -> list[Machine]:
    card = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
    name = None if RENDEZVOUS_VARIABLE in os.environ else os.environ["MASTER_ADDR"]
    master = str(socket.getaddrinfo(name, None)[0][4][0]) if name else None
    store.set(f"machine/{rank}", json.dumps(Machine(card, master)))
    return [Machine(*json.loads(store.get(f"machine/{other}"))) for other in range(size)]


def _interface_towards(masters: list[str]) -> str:
    """gloo would go by this machine's own name, which Debian and Ubuntu map to loopback.

    For the same reason the first machine may learn its real address only from the others.
    """
    master = min(masters, key=lambda address: ipaddress.ip_address(address).is_loopback)
    family = socket.AF_INET6 if ":" in master else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((master, 1))  # It only looks up the route.
        own = probe.getsockname()[0]
    interfaces = psutil.net_if_addrs().items()
    return next(name for name, found in interfaces if any(own == each.address for each in found))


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

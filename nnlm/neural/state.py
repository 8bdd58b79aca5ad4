"""How far training has come, and what follows from it: the learning rate and when to stop.

A checkpoint is one safetensors file with all that a stopped run needs, on any number of ranks.
"""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from nnlm.store.location import Location

Tensors = dict[str, Tensor]
_STATE_KEY = "course"  # As stored checkpoints name it.
WARM_UP_SHARE = 0.02


@dataclass
class TrainingState:
    """Plain values, equal on all ranks, so that they fit in a checkpoint and all decide alike."""

    epoch_tokens: int
    limit: int
    """The most tokens to train on: all epochs, until validation calls for an early end."""
    horizon: int
    """Where the learning rate reaches zero: the limit, or as far as the time budget reaches."""
    choice: tuple[str, int] | None = None
    """The size and the epochs that a time budget chose."""
    steps: int = 0
    tokens: int = 0
    seconds: float = 0.0
    best_perplexity: float = math.inf
    stalls: int = 0
    """Validations in a row that were no better than the best."""
    curve: list[dict[str, Any]] = field(default_factory=list)
    loss_sum: float = 0.0
    """The loss since the curve's last point."""

    @property
    def epochs(self) -> float:
        return self.tokens / self.epoch_tokens

    @property
    def finished(self) -> bool:
        return self.tokens >= self.horizon

    @property
    def charted_tokens(self) -> int:
        return self.curve[-1]["tokens"] if self.curve else 0

    def rate_factor(self, batch_tokens: int) -> float:
        """A short linear rise, then a linear fall to zero."""
        rise = (self.tokens + batch_tokens) / (WARM_UP_SHARE * self.horizon)
        return min(rise, 1 - self.tokens / self.horizon)

    def fit_into(self, seconds: float) -> None:
        """Put the horizon where training will be after `seconds` in all, at its speed so far."""
        self.horizon = min(self.limit, max(1, int(self.tokens * seconds / self.seconds)))

    def chart(self, perplexity: float | None) -> None:
        self.curve.append(
            {
                "epoch": self.epochs,
                "tokens": self.tokens,
                "seconds": self.seconds,
                "train_loss": self.loss_sum / (self.tokens - self.charted_tokens),
                "valid_perplexity": perplexity,
            }
        )
        self.loss_sum = 0.0

    def judge(self, perplexity: float) -> bool:
        """Whether this is the best so far. After a long stall, one more epoch is the last.

        That epoch runs at a low rate, which often brings the gain that the stall had hidden.
        """
        if perplexity < self.best_perplexity:
            self.best_perplexity, self.stalls = perplexity, 0
            return True
        self.stalls += 1
        if self.stalls >= max(2, self.limit // self.epoch_tokens // 5):
            self.limit = min(self.limit, self.tokens + self.epoch_tokens)
            self.horizon = min(self.horizon, self.limit)
        return False


def write_checkpoint(file: Location, state: TrainingState, groups: dict[str, Tensors]) -> None:
    tensors = {f"{group}/{name}": t for group, named in groups.items() for name, t in named.items()}
    text = bytearray(json.dumps(asdict(state)).encode())
    tensors[_STATE_KEY] = torch.frombuffer(text, dtype=torch.uint8)
    file.write_bytes(safetensors.torch.save(tensors))


def read_checkpoint(file: Location) -> tuple[TrainingState, dict[str, Tensors]]:
    tensors = safetensors.torch.load(file.read_bytes())
    state = TrainingState(**json.loads(tensors.pop(_STATE_KEY).numpy().tobytes()))
    groups: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor
    return state, groups

"""Turns the settings and the size of the corpus into the model to build and the way to train it.

Nothing here depends on the hardware, so the same settings give the same model everywhere.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnlm.settings.models import ModelSettings, TrainSettings

CONTEXTS = {"default": 256, "bengio": 4, "tutorial": 2}
LONGEST_SEQUENCE = 64
FEWEST_SEQUENCES = 32


class Tier(NamedTuple):
    most_tokens: float
    epochs: int
    hidden_dim: int
    dropout: float
    batch_size: int
    candidates: int
    layer_rate: float
    row_rate: float


# A small corpus can afford a wide network and many epochs, and needs dropout to bear them.
# fmt: off
TIERS = (
    #    tokens    epochs  hidden  dropout  batch  candidates  layer rate  row rate
    Tier(5e4,      4,      128,    0.4,     256,   512,        0.003,      0.15),
    Tier(1e5,      3,      256,    0.2,     512,   512,        0.004,      0.2),
    Tier(3e5,      6,      256,    0.3,     512,   512,        0.003,      0.15),
    Tier(1.3e6,    12,     384,    0.25,    2048,  1024,       0.003,      0.15),
    Tier(2e6,      6,      384,    0.17,    2048,  1024,       0.003,      0.15),
    Tier(5e6,      5,      256,    0.1,     2048,  1024,       0.003,      0.15),
    Tier(15e6,     2,      128,    0.05,    4096,  512,        0.005,      0.14),
    Tier(1e8,      1,      128,    0.0,     4096,  512,        0.006,      0.14),
    Tier(math.inf, 1,      256,    0.0,     16384, 2048,       0.004,      0.12),
)
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Shape:
    """All that is needed to rebuild the network around its weights."""

    preset: str
    vocab_size: int
    context: int
    embedding_dim: int
    hidden_dim: int
    direct: bool = False


@dataclass(frozen=True, kw_only=True)
class Plan:
    shape: Shape
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    candidates: int
    """How many words each step's softmax ranges over."""
    row_rate_factor: float = 1.0
    """The words' rows learn at this multiple of `learning_rate`."""
    row_decay_factor: float = 0.0
    """Their decay follows `learning_rate` too, by this factor."""
    weight_decay: float = 0.0
    """AdamW's, for the dense layers."""
    plain_sgd: bool = False

    @property
    def sequence_length(self) -> int:
        """Neighbouring targets share work, but a batch needs text from many places."""
        return min(LONGEST_SEQUENCE, _power_of_two(self.batch_size / FEWEST_SEQUENCES))

    @property
    def sequences_per_batch(self) -> int:
        return self.batch_size // self.sequence_length

    def row_decay(self, epoch_tokens: int) -> float:
        """An epoch at the peak rate shrinks the words' rows by e to this power.

        An epoch of few steps could not make up for as much.
        """
        usual = min(1 + 2 / self.epochs**2, epoch_tokens / self.batch_size / 300)
        return usual * self.learning_rate * self.row_decay_factor


def context_of(model: ModelSettings) -> int:
    return model.context or CONTEXTS[model.preset]


def make_plan(model: ModelSettings, train: TrainSettings, *, vocab_size: int, tokens: int) -> Plan:
    """`tokens` is the number of targets in the training text."""
    tier = next(tier for tier in TIERS if tokens <= tier.most_tokens)
    classroom = model.preset == "tutorial"
    shape = Shape(
        preset=model.preset,
        vocab_size=vocab_size,
        context=context_of(model),
        embedding_dim=model.embedding_dim,
        hidden_dim=model.hidden_dim or (128 if classroom else tier.hidden_dim),
        direct=model.direct,
    )
    plan = _classroom_plan(shape) if classroom else _tuned_plan(shape, tier, train.epochs)
    given = {"epochs", "batch_size", "learning_rate", "dropout", "candidates"}
    return replace(plan, **train.model_dump(include=given, exclude_none=True))


def _tuned_plan(shape: Shape, tier: Tier, epochs: int | None) -> Plan:
    epochs = epochs or tier.epochs
    # Only text that is seen again can be learned by heart.
    dropout = min(tier.dropout * math.sqrt((epochs - 1) / max(1, tier.epochs - 1)), 0.4)
    return Plan(
        shape=shape,
        epochs=epochs,
        batch_size=tier.batch_size,
        learning_rate=tier.layer_rate,
        row_rate_factor=tier.row_rate / tier.layer_rate,
        row_decay_factor=1 / tier.layer_rate,
        dropout=round(dropout, 2),
        candidates=tier.candidates,
        weight_decay=0.03 + 0.4 * dropout,
    )


def _classroom_plan(shape: Shape) -> Plan:
    """Steps follow the sum of the batch's gradients, so the rate is per example."""
    return Plan(
        shape=shape,
        epochs=20,
        batch_size=256,
        learning_rate=0.001,
        dropout=0.0,
        candidates=2048,
        plain_sgd=True,
    )


def _power_of_two(limit: float) -> int:
    """The largest one up to `limit`, and at least 1."""
    return 1 << max(0, int(math.log2(limit)))

"""Turns the settings and the size of the corpus into the model to build and the way to train it.

Nothing here depends on the hardware, so the same settings give the same model everywhere.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from nnlm.neural.settings import ModelSettings, TrainSettings

CONTEXTS = {"default": 256, "bengio": 4, "tutorial": 2}
LONGEST_PIECE = 64
FEWEST_PIECES = 32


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
    weight_decay: float = 0.0
    plain_sgd: bool = False

    @property
    def piece_length(self) -> int:
        """Neighbouring targets share work, but a batch needs text from many places."""
        return min(LONGEST_PIECE, _power_of_two(self.batch_size / FEWEST_PIECES))

    @property
    def pieces_per_batch(self) -> int:
        return self.batch_size // self.piece_length


def context_of(model: ModelSettings) -> int:
    return model.context or CONTEXTS[model.preset]


def make_plan(model: ModelSettings, train: TrainSettings, *, vocab_size: int, tokens: int) -> Plan:
    """`tokens` is the number of targets in the training text."""
    shape = Shape(
        preset=model.preset,
        vocab_size=vocab_size,
        context=context_of(model),
        embedding_dim=model.embedding_dim or 128,
        hidden_dim=model.hidden_dim or (128 if model.preset == "tutorial" else 256),
        direct=model.direct,
    )
    epochs = train.epochs or max(1, min(10, round(2e7 / tokens)))
    plan = Plan(
        shape=shape,
        epochs=epochs,
        batch_size=max(256, _power_of_two(math.sqrt(tokens) * 1.2)),
        learning_rate=0.003,
        dropout=0.2 if epochs > 3 else 0.0,
        candidates=512,
        weight_decay=0.05,
    )
    if model.preset == "tutorial":
        plan = replace(
            plan, epochs=20, batch_size=256, learning_rate=0.001, dropout=0.0, plain_sgd=True
        )
    return replace(
        plan, **_given(train, "epochs", "batch_size", "learning_rate", "dropout", "candidates")
    )


def _given(train: TrainSettings, *names: str) -> dict[str, Any]:
    return train.model_dump(include=set(names), exclude_none=True)


def _power_of_two(limit: float) -> int:
    """The largest one up to `limit`, and at least 1."""
    return 1 << max(0, int(math.log2(limit)))

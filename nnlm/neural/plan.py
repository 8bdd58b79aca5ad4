"""Turns the settings and the size of the corpus into the model to build and the way to train it.

Nothing here depends on the hardware, so the same settings give the same model everywhere.
Only a time budget, in `budget.py`, chooses settings by it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnlm.neural.shape import Shape
from nnlm.settings.models import ModelSettings, TrainSettings

CONTEXTS = {"default": 1024, "bengio": 4, "tutorial": 2}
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
    Tier(1.3e6,    12,     384,    0.25,    2048,  1024,       0.003,      0.1),
    Tier(2e6,      6,      384,    0.17,    2048,  1024,       0.003,      0.15),
    Tier(5e6,      5,      256,    0.1,     2048,  1024,       0.003,      0.15),
    Tier(15e6,     2,      128,    0.05,    4096,  768,        0.005,      0.07),
    Tier(1e8,      1,      128,    0.0,     8192,  768,        0.008,      0.08),
    Tier(math.inf, 1,      256,    0.0,     16384, 2048,       0.004,      0.07),
)
# fmt: on


class Size(NamedTuple):
    embedding_dim: int
    layers: int
    hidden_dim: int | None
    """None leaves it to the tier."""
    least_text: float
    least_training: float
    """With fewer tokens of text, or of training on it, the size before does as well."""


SIZES = {
    "small": Size(128, 2, None, 0, 0),
    "medium": Size(256, 5, 512, 5e6, 2e7),
    "large": Size(512, 12, 1024, 2e7, 1e8),
}
# A smaller vocabulary is scored fast enough without bands, which cost a little in perplexity.
BANDED_FROM, HEAD_WORDS = 16_384, 2048
MOST_CHARACTER_ROWS = 1 << 15
# With more text than time, Muon and a narrow input learn more in a second.
AMPLE_TOKENS, MUON_FACTOR = 5e6, 1.25
DEEP_RATE = 0.004
# Rows for pairs of words need much text, and would learn by heart one that they saw often.
PAIRED_FROM, MOST_PAIRED_EPOCHS, PAIR_ROWS = 15e6, 2, 1 << 18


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
    muon_factor: float = 0.0
    """The dense matrices learn by Muon, at this multiple of `learning_rate`, or at 0 by AdamW."""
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


def tier_of(tokens: int) -> Tier:
    return next(tier for tier in TIERS if tokens <= tier.most_tokens)


def bands_for(vocab_size: int) -> int:
    return round(math.log2(vocab_size / HEAD_WORDS)) if vocab_size > BANDED_FROM else 0


def make_plan(model: ModelSettings, train: TrainSettings, *, vocab_size: int, tokens: int) -> Plan:
    """`tokens` is the number of targets in the training text."""
    tier, size = tier_of(tokens), SIZES[model.size or "small"]
    classroom = model.preset == "tutorial"
    shape = Shape(
        preset=model.preset,
        vocab_size=vocab_size,
        context=context_of(model),
        embedding_dim=model.embedding_dim or size.embedding_dim,
        hidden_dim=model.hidden_dim or size.hidden_dim or (128 if classroom else tier.hidden_dim),
        direct=model.direct,
    )
    plan = _classroom_plan(shape) if classroom else _tuned_plan(shape, tier, train.epochs)
    if model.preset == "default":
        plan = _gated_plan(plan, model.layers or size.layers, tokens)
    given = {"epochs", "batch_size", "learning_rate", "dropout", "candidates"}
    return replace(plan, **train.model_dump(include=given, exclude_none=True))


def _gated_plan(plan: Plan, layers: int, tokens: int) -> Plan:
    """Wider layers learn at a lower rate, and need larger batches and more candidates."""
    words, times_wider = plan.shape.vocab_size, max(plan.shape.embedding_dim // 128, 1)
    narrow = tokens > AMPLE_TOKENS and layers == 2  # Among more, the first costs little.
    paired = narrow and tokens > PAIRED_FROM and plan.epochs <= MOST_PAIRED_EPOCHS
    shape = replace(
        plan.shape,
        layers=layers,
        character_rows=min(MOST_CHARACTER_ROWS, 2 * _power_of_two(words)),
        bands=bands_for(words),
        pair_rows=PAIR_ROWS if paired else 0,
        pointer=True,
        narrow=narrow,
    )
    plan = replace(plan, shape=shape, muon_factor=MUON_FACTOR if tokens > AMPLE_TOKENS else 0)
    if layers == 2:
        return plan
    slower = min(1, DEEP_RATE / math.sqrt(times_wider) / plan.learning_rate)
    return replace(
        plan,
        learning_rate=plan.learning_rate * slower,
        row_rate_factor=plan.row_rate_factor / slower,
        row_decay_factor=plan.row_decay_factor / slower,
        batch_size=max(plan.batch_size, _power_of_two(1.5 * math.sqrt(tokens) * times_wider)),
        candidates=max(plan.candidates, 512 * times_wider),
        dropout=max(plan.dropout, 0.1 * (plan.epochs > 1)),
    )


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

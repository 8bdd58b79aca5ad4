"""The settings of the neural model and of its training."""

from typing import Literal, Self

from pydantic import Field, model_validator

from nnlm.scoring import LONGEST_CONTEXT
from nnlm.section import Place, Section

# These say where training runs or starts, so changing them leaves a finished model current.
NOT_IN_RECIPE = (
    "train.processes",
    "train.device",
    "train.torchrun",
    "train.warm_start",
    "train.checkpoint_minutes",
)


class ModelSettings(Section):
    preset: Literal["default", "bengio", "tutorial"] = "default"
    """`default` is the best that we found; `bengio` and `tutorial` are the classic forms."""
    context: int | None = Field(default=None, ge=1, le=LONGEST_CONTEXT)
    """How many tokens before a word the model sees. By default the preset decides."""
    embedding_dim: int = Field(default=128, ge=1)
    """The length of a word's vector."""
    hidden_dim: int | None = Field(default=None, ge=1)
    """The width of the hidden layer. By default the preset and the corpus size decide."""
    direct: bool = False
    """With the `bengio` preset, add the paper's direct connections from context to output."""

    @model_validator(mode="after")
    def _fits_the_preset(self) -> Self:
        if self.direct and self.preset != "bengio":
            raise ValueError("model.direct needs model.preset=bengio")
        if self.preset == "default" and self.context is not None and self.context < 3:
            raise ValueError("model.context must be 3 or more, or model.preset a classic one")
        return self


class TrainSettings(Section):
    epochs: int | None = Field(default=None, ge=1)
    """Passes over the text. By default the preset and the corpus size decide."""
    batch_size: int | None = Field(default=None, ge=1)
    """Tokens per step, over all processes together. By default the corpus size decides."""
    learning_rate: float | None = Field(default=None, gt=0)
    """The peak learning rate. By default the preset and the corpus size decide."""
    dropout: float | None = Field(default=None, ge=0, lt=1)
    """The share of activations dropped in training. By default it grows with the epochs."""
    candidates: int | None = Field(default=None, ge=2)
    """Words in each step's sampled softmax. The vocabulary's size or more gives the full one."""
    max_minutes: float | None = Field(default=None, gt=0)
    """A time budget. The learning rate falls faster if needed, so the model is finished in time."""
    seed: int = Field(default=0, ge=0)
    """Decides the first weights, the order of the text and all sampling."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes the GPUs where there are any."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` multiplies in bfloat16 where the hardware does. Weights are always float32."""
    processes: int | None = Field(default=None, ge=1)
    """Training processes on each machine. By default one per GPU, or as suits the CPU."""
    torchrun: list[str] = []
    """Arguments for `torchrun`, to train across machines with this one as the first node."""
    warm_start: Place | None = None
    """An earlier output or run whose weights training starts from, matching words by token."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """The time between checkpoints, from which a stopped run resumes."""

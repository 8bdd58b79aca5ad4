"""The settings of the counts and models: `ngram`, `arpa`, `cooccur`, `svd`, `model`, `train`."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator, model_validator

from nnlm.ids.special import LONGEST_CONTEXT
from nnlm.settings.section import Place, Places, Section

# These say where training runs, so changing them leaves a finished model current. A warm start
# counts by the model that it names.
NOT_IN_RECIPE = (
    "train.processes",
    "train.device",
    "train.torchrun",
    "train.warm_start",
    "train.checkpoint_minutes",
    "train.stall_minutes",
)


class NgramSettings(Section):
    order: int = Field(default=3, ge=1, le=16)
    """The longest n-gram to count and to model."""
    smoothing: Literal["kneser-ney", "witten-bell", "add-k", "mle"] = "kneser-ney"
    """`kneser-ney` is the interpolated, modified form that KenLM estimates. `witten-bell` is
    interpolated too, and is defined on any corpus."""
    k: float = Field(default=1.0, gt=0)
    """What `add-k` adds to each count."""
    prune: list[NonNegativeInt] = []
    """Per order, leave out n-grams seen this often or less, as in `[0, 0, 1]` or `0,0,1`. The last
    value serves all higher orders."""

    @field_validator("prune", mode="before")
    @classmethod
    def _without_brackets(cls, value: Any) -> Any:
        """KenLM's `0 0 1`, or `0,0,1`, which no shell takes for a pattern."""
        is_listed = isinstance(value, str) and re.fullmatch(r"\d+([, ]+\d+)+", value)
        return list(map(int, re.split("[, ]+", value))) if is_listed else value

    @model_validator(mode="after")
    def _check_prune(self) -> Self:
        if len(self.prune) > self.order:
            raise ValueError(f"prune has {len(self.prune)} values, but order is {self.order}")
        if self.prune != sorted(self.prune):
            raise ValueError("prune must not fall from one order to the next")
        if self.prune and self.prune[0]:
            raise ValueError("prune must start with 0; use vocab.min_count to drop rare words")
        if any(self.prune) and self.smoothing not in ("kneser-ney", "witten-bell"):
            raise ValueError("prune needs smoothing = 'kneser-ney' or 'witten-bell'")
        return self

    def threshold(self, order: int) -> int:
        """An n-gram of this order stays in the model if its count is above the threshold."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0


NO_ZERO_IN_ARPA = "ARPA cannot express the zero probabilities of ngram.smoothing = 'mle'"
# With any of these, the ARPA file is a model of its own, and no copy of `ngram_lm`.
DECODER_KEYS = ("arpa.mix", "arpa.weights", "arpa.max_mb", "text.lexicon")


class ArpaSettings(Section):
    mix: Places = Field(default=[], max_length=100)
    """Other outputs or ARPA files, also compressed, to interpolate with this corpus's model over
    the union of their words. With no `input.paths`, just those."""
    weights: list[PositiveFloat] = []
    """One for this corpus, if there is one, and then one for each of `mix`, as in `0.7,0.3`. By
    default they are fitted on the validation text."""
    max_mb: float | None = Field(default=None, gt=0)
    """Prune until `model.arpa` is at most this many million bytes."""

    @field_validator("weights", mode="before")
    @classmethod
    def _without_brackets(cls, value: Any) -> Any:
        is_listed = isinstance(value, str) and re.fullmatch(r"\d*\.?\d+([, ]+\d*\.?\d+)+", value)
        return list(map(float, re.split("[, ]+", value))) if is_listed else value


class CooccurSettings(Section):
    window: int = Field(default=10, ge=1, le=100)
    """How many words on either side of the centre word count."""
    weighting: Literal["count", "harmonic"] = "count"
    """`harmonic` weighs a pair by 1 / distance, as GloVe does."""


class SvdSettings(Section):
    dim: int = Field(default=128, ge=1, le=4096)
    """The length of a vector. Columns beyond the rank of a small matrix are zero."""
    source: Literal["cooccur", "termdoc"] = "cooccur"
    """The matrix to reduce: words by neighbouring words, or words by documents."""
    weighting: Literal["ppmi", "probability", "tfidf", "count"] = "ppmi"
    """What a cell holds: positive PMI, its share of the row, TF-IDF, or the count itself."""
    center: bool = False
    """Subtract each column's mean first, which makes the result a PCA."""
    power: float = Field(default=0.25, ge=0, le=1)
    """Vectors are the left factor times the singular values to this power. 1 is classic LSA."""
    subsample: float = Field(default=2e-5, ge=0, le=1)
    """For PPMI of co-occurrences, words that make up more than this share of the text are thinned
    before pairs are counted, as in word2vec. 0 gives the plain PPMI of the `cooccur` table."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Chooses the occurrences that subsampling drops."""

    @property
    def subsampled(self) -> bool:
        """Whether the stage counts pairs of its own, in place of reading `source`."""
        return self.source == "cooccur" and self.weighting == "ppmi" and self.subsample > 0


class ModelSettings(Section):
    preset: Literal["default", "bengio", "tutorial"] = "default"
    """`default` is the best that we found; `bengio` and `tutorial` are the classic forms."""
    context: int | None = Field(default=None, ge=1, le=LONGEST_CONTEXT)
    """How many tokens before a word the model sees. By default the preset decides."""
    size: Literal["small", "medium", "large"] | None = None
    """The default preset's depth and width. `small`, unless `train.max_minutes` allows more."""
    layers: int | None = Field(default=None, ge=2, le=48)
    """How many gated layers the default preset has. By default `size` decides."""
    embedding_dim: int | None = Field(default=None, ge=1)
    """The length of a word's vector, and the width between layers. 128 in a small model."""
    hidden_dim: int | None = Field(default=None, ge=1)
    """The width within a layer. By default the preset, `size` and the corpus size decide."""
    direct: bool = False
    """With the `bengio` preset, add the paper's direct connections from context to output."""

    @model_validator(mode="after")
    def _fits_the_preset(self) -> Self:
        if self.direct and self.preset != "bengio":
            raise ValueError("model.direct needs model.preset=bengio")
        if (self.size or self.layers) and self.preset != "default":
            raise ValueError("model.size and model.layers need model.preset=default")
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
    """A time budget. It chooses `model.size` and `train.epochs` unless they are given, and the
    learning rate falls faster if needed, so the model is finished in time."""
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
    stall_minutes: float = Field(default=30.0, gt=0)
    """Training fails if it makes no progress for this long, in starting and saving too."""

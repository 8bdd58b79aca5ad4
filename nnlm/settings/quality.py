"""The settings that judge a run: `evaluate` and `gate`."""

from pydantic import Field

from nnlm.settings.section import Places, Section


class EvaluateSettings(Section):
    similarity: Places = Field(default_factory=list)
    """Files of word or sentence pairs with ratings, on which every run scores its vectors."""
    analogy: Places = Field(default_factory=list)
    """Files of four-word analogies, on which every run scores its vectors."""
    pairs: Places = Field(default_factory=list)
    """Files with a better text, a tab and a worse text on each line, on which every run scores
    its language models."""


class GateSettings(Section):
    max_perplexity: float | None = Field(default=None, gt=1)
    """Refuse to publish a run whose best model has a higher perplexity on the held-out text."""
    max_oov_rate: float | None = Field(default=None, ge=0, le=1)
    """Refuse a run that does not know a larger share of the held-out text's words."""
    min_vector_score: float | None = Field(default=None, le=1)
    """Refuse a run whose vectors score less on any of the evaluation files."""
    max_regression: float | None = Field(default=None, ge=0)
    """Refuse a run that is worse than the latest by more than this share, such as 0.02, in bits per
    character on the same text or in a vector score."""
    max_shrink: float = Field(default=0.5, ge=0, le=1)
    """Refuse a run that has lost more than this share of the latest run's text from the same input
    paths. 1 lets any pass."""

    @property
    def is_on(self) -> bool:
        """Whether it judges the models, and so needs `evaluate`."""
        return any(value is not None for name, value in self if name != "max_shrink")

"""The `cooccur` settings."""

from typing import Literal

from pydantic import Field

from nnlm.section import Section


class CooccurSettings(Section):
    window: int = Field(default=10, ge=1, le=100)
    """How many words on either side of the centre word count."""
    weighting: Literal["count", "harmonic"] = "count"
    """`harmonic` weighs a pair by 1 / distance, as GloVe does."""

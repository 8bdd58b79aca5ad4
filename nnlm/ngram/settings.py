"""The `ngram` settings."""

import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from nnlm.section import Section


class NgramSettings(Section):
    order: int = Field(default=3, ge=1, le=16)
    """The longest n-gram to count and to model."""
    smoothing: Literal["kneser-ney", "add-k", "mle"] = "kneser-ney"
    """`kneser-ney` is the interpolated, modified form that KenLM estimates."""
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
        if any(self.prune) and self.smoothing != "kneser-ney":
            raise ValueError("prune needs smoothing = 'kneser-ney'")
        return self

    def threshold(self, order: int) -> int:
        """An n-gram of this order stays in the model if its count is above the threshold."""
        return self.prune[min(order, len(self.prune)) - 1] if self.prune else 0

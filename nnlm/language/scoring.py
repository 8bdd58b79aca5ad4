"""What all language models share: how they are asked, mixed and turned into perplexities."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from nnlm.ids.special import UNK

MODELS = ("ngram", "nnlm", "mix")
DEFAULT_MIX_WEIGHT = 0.6


class Scorer(Protocol):
    """Reads ids as `Sentences.stream` gives them, and answers in natural logarithms."""

    def log_probs(self, stream: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray: ...

    def next_log_probs(self, stream: np.ndarray) -> np.ndarray: ...


def mix(ngram: np.ndarray, neural: np.ndarray, weight: float) -> np.ndarray:
    """`weight` is the neural model's share."""
    return np.logaddexp(ngram + math.log1p(-weight), neural + math.log(weight))


def fit_mix_weight(ngram: np.ndarray, neural: np.ndarray) -> float:
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(
        lambda weight: -mix(ngram, neural, weight).mean(), bounds=(1e-3, 1 - 1e-3)
    )
    return round(float(best.x), 4)


@dataclass(frozen=True)
class MixScorer:
    ngram: Scorer
    neural: Scorer
    weight: float

    def log_probs(self, stream: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        parts = (scorer.log_probs(stream, targets) for scorer in (self.ngram, self.neural))
        return mix(next(parts), next(parts), self.weight)

    def next_log_probs(self, stream: np.ndarray) -> np.ndarray:
        return mix(
            self.ngram.next_log_probs(stream), self.neural.next_log_probs(stream), self.weight
        )


@dataclass
class Perplexity:
    """Sums over scored tokens, each `</s>` among them."""

    tokens: int = 0
    oov: int = 0
    known_log_prob: float = 0.0
    unknown_log_prob: float = 0.0

    def add(self, ids: np.ndarray, log_probs: np.ndarray) -> None:
        unknown = ids == UNK
        self.tokens += len(ids)
        self.oov += int(np.count_nonzero(unknown))
        self.known_log_prob += float(log_probs.sum(where=~unknown, dtype=np.float64))
        self.unknown_log_prob += float(log_probs[unknown].sum(dtype=np.float64))

    def figures(self) -> dict[str, Any]:
        log_prob = self.known_log_prob + self.unknown_log_prob
        return {
            "perplexity": math.exp(-log_prob / self.tokens),
            "perplexity_in_vocab": math.exp(-self.known_log_prob / (self.tokens - self.oov)),
            "tokens": self.tokens,
            "oov": self.oov,
            "oov_rate": self.oov / self.tokens,
            "log10_prob": log_prob / math.log(10),
        }


def without_infinities(value: Any) -> Any:
    """For JSON, which has none. A model that gives some token no chance at all has them."""
    if isinstance(value, dict):
        return {key: without_infinities(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_infinities(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value

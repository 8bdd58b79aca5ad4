"""How a run differs from the one before it, and whether its models are better."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from nnlm.settings import Settings
from nnlm.store.record import Builds
from nnlm.store.results import Evaluation, NeuralModel, NgramModel, Repeats, Tokenized
from nnlm.store.runs import PublishedRun

# Bits per character are shown to three places.
LEAST_SHIFT = 0.0005
# These say where a run's work is done and what becomes of it, and change no model.
_INCIDENTAL = ("output", "outputs", "keep_runs", "gate", "spark")


@dataclass(frozen=True)
class Shift:
    """In a model's bits per character."""

    model: str
    before: float
    now: float
    chance: float = 0.0
    """How far the two may differ merely because they are of different texts."""

    @property
    def word(self) -> str:
        margin = max(self.chance, LEAST_SHIFT)
        if self.now > self.before + margin:
            return "worse"
        return "better" if self.now < self.before - margin else "no different"


@dataclass(frozen=True)
class Comparison:
    shifts: list[Shift] = field(default_factory=list)
    chars: int = 0
    is_same_text: bool = True
    obstacle: str = ""
    """Why models of the same kind could not be compared."""

    @property
    def where(self) -> str:
        return "the same text" if self.is_same_text else "each run's own held-out text"


@dataclass(frozen=True)
class Verdict:
    previous: PublishedRun
    settings: dict[str, tuple[str, str]]
    """Those that changed."""
    models: Comparison


def share_a_model(run: Builds, earlier: Builds) -> bool:
    return any(run.find(model) and earlier.find(model) for model in (NgramModel, NeuralModel))


def stored_comparison(run: Builds, previous: PublishedRun, settings: Settings) -> Comparison | None:
    """From the runs' own figures, where those are of the very same test text."""
    earlier = previous.stages
    if not all(kind.stage in each for kind in (Evaluation, Repeats) for each in (run, earlier)):
        return None
    if has_other_text(run, earlier) or "input.holdout" in changed_settings(settings, previous):
        return None
    now, before = (
        each.need(Evaluation).result.perplexity.get("test", {}) for each in (run, earlier)
    )
    models = [model for model in now if model in before]
    lengths = {scores[model].get("chars") for model in models for scores in (now, before)}
    if len(lengths) != 1 or not (chars := lengths.pop()):
        return None
    shifts = [
        Shift(model, *(scores[model]["bits_per_char"] or math.inf for scores in (before, now)))
        for model in models
    ]
    return Comparison(shifts, chars)


def has_other_text(run: Builds, earlier: Builds) -> bool:
    now, before = (each.find(Tokenized) for each in (run, earlier))
    return bool(now and before and now.digest != before.digest)


def changed_settings(settings: Settings, previous: PublishedRun) -> dict[str, tuple[str, str]]:
    """By key, the earlier value and the new one, as they would be typed."""
    before = Settings.of_run(previous)
    return {
        key: (_typed(before[key]), _typed(value))
        for key, value in settings.by_key().items()
        if key.partition(".")[0] not in _INCIDENTAL and before[key] != value
    }


def _typed(value: Any) -> str:
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

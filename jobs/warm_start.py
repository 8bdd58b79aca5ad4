"""The model that training starts from, found before any work."""

import os
from contextlib import suppress
from dataclasses import dataclass

from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.layout import LATEST
from nnlm.store.location import Location
from nnlm.store.record import Builds
from nnlm.store.results import NeuralModel
from nnlm.store.runs import open_run


@dataclass(frozen=True)
class WarmStart:
    stages: Builds | None
    signature: dict[str, str]
    """Empty for the output's own latest model, or each training would call for the next."""


def find_warm_start(settings: Settings) -> WarmStart:
    if (place := settings.train.warm_start) is None:
        return WarmStart(None, {})
    if _resolved(place.removesuffix(f"/{LATEST}")) == _resolved(settings.output or ""):
        with suppress(NnlmError):
            return WarmStart(_with_model(place), {})
        return WarmStart(None, {})  # As on the first night.
    stages = _with_model(place)
    return WarmStart(stages, {"train.warm_start": stages.need(NeuralModel).digest})


def _with_model(place: str) -> Builds:
    stages = open_run(place).stages
    if not stages.find(NeuralModel):
        raise NnlmError(f"train.warm_start: {place} has no neural model. Name a run that has.")
    return stages


def _resolved(place: str) -> str:
    location = Location.parse(place)
    return os.path.realpath(location.path) if location.is_local else str(location)

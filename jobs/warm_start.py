"""The model that training starts from, found before any work."""

from contextlib import suppress
from dataclasses import dataclass

from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.checksums import DamagedFile
from nnlm.store.layout import LATEST
from nnlm.store.location import Location
from nnlm.store.record import Builds
from nnlm.store.results import NeuralModel, Vocab
from nnlm.store.runs import open_run


@dataclass(frozen=True)
class WarmStart:
    stages: Builds | None
    signature: dict[str, str]
    """Empty for the output's own latest model, or each training would call for the next."""

    def whole_stages(self) -> Builds | None:
        """A damaged model of the output's own is passed over, or it could never be replaced."""
        records = [self.stages[kind.stage] for kind in (NeuralModel, Vocab)] if self.stages else []
        damaged = [r.folder / name for r in records for name in r.damaged_files(thorough=True)]
        if damaged and self.signature:
            raise DamagedFile(damaged[0])
        return None if damaged else self.stages


def find_warm_start(settings: Settings) -> WarmStart:
    if (place := settings.train.warm_start) is None:
        return WarmStart(None, {})
    output = Location.parse(place.removesuffix(f"/{LATEST}"))
    if output.resolved() == settings.output_location().resolved():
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

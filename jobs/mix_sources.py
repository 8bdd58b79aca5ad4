"""The models that `arpa.mix` names, found before any work."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from nnlm.corpus.files import SourceFile, list_files
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.store.layout import ARPA_NAME
from nnlm.store.location import Location
from nnlm.store.names import fingerprint
from nnlm.store.record import Built
from nnlm.store.results import Arpa, Mixed, NgramModel, Vocab
from nnlm.store.runs import open_run
from nnlm.text.rules import TextRules


class StoredModel(NamedTuple):
    """A run's own n-gram model, whose tables are read sooner than its ARPA file."""

    model: Built[NgramModel]
    vocab: Built[Vocab]


@dataclass(frozen=True)
class MixSources:
    models: list[SourceFile | StoredModel]
    rules: TextRules
    held_out: dict[str, list[SourceFile]]
    """By split, if the run has no corpus whose stages would read them."""

    @property
    def signature(self) -> dict[str, str]:
        signature = {"the rules for cutting text": fingerprint(asdict(self.rules))}
        for number, each in enumerate(self.models, 1):
            stamp = each.stamp if isinstance(each, SourceFile) else each.model.digest
            signature[f"model {number} of arpa.mix"] = stamp
        for split, files in self.held_out.items():
            signature |= {f"{file.source} ({split})": file.stamp for file in files}
        return signature


def mix_sources(settings: Settings) -> MixSources:
    given = {"valid": settings.input.valid, "test": settings.input.test}
    held_out = {split: list_files(given[split]).files for split in given if settings.only_mixes}
    return MixSources(
        list(map(_find, settings.arpa.mix)), TextRules.from_settings(settings.text), held_out
    )


def _find(place: str) -> SourceFile | StoredModel:
    location = Location.parse(place)
    if location.info().is_file:
        return list_files([place]).files[0]
    if location.is_local and not location.exists():
        raise NnlmError(f'arpa.mix: {place} does not exist. Give several as \'["A", "B"]\'.')
    run = open_run(location)
    stages = run.stages
    if Mixed.stage in stages and Arpa.stage in stages:
        return _find(str(stages.need(Arpa).folder / ARPA_NAME))
    if NgramModel.stage not in stages or run.stored_settings.get("ngram.smoothing") == "mle":
        raise NnlmError(f"arpa.mix: {place} has no model to mix. Build it with `--only arpa`.")
    return StoredModel(stages.need(NgramModel), stages.need(Vocab))

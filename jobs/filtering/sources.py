"""A filter's files and model, looked at before any work."""

from dataclasses import dataclass
from typing import Self

import nnlm
from nnlm.corpus.files import SourceFile, list_files
from nnlm.corpus.records import Reading
from nnlm.errors import NnlmError
from nnlm.language.scoring import MODELS
from nnlm.settings import Settings
from nnlm.store.layout import FILTER_WORK
from nnlm.store.location import Location
from nnlm.store.names import fingerprint
from nnlm.store.results import NeuralModel, NgramModel


@dataclass(frozen=True)
class ChosenModel:
    run: str
    """The run's own folder, so that all tasks score alike though `latest` moves."""
    name: str
    digest: str

    @classmethod
    def of(cls, run: "nnlm.Run", name: str | None) -> Self:
        name = name or ("ngram" if run.stages.find(NgramModel) else run.default_model)
        if name not in (usable := [each for each in MODELS if each != "arpa"]):
            why = "An ARPA file cannot spell, so it cannot filter"
            why = why if name == "arpa" else f"There is no model {name!r}"
            raise NnlmError(f"{why}. Choose one of a run's {', '.join(usable)}.")
        if name != "nnlm":
            run.stages.need(NgramModel)
        if name in ("nnlm", "mix"):
            run.stages.need(NeuralModel)
        digests = {stage: record.digest for stage, record in run.stages.items()}
        return cls(str(run.published.folder), name, fingerprint([name, digests]))


@dataclass(frozen=True)
class FilterSources:
    files: list[SourceFile]
    skipped: dict[str, str]
    reading: Reading
    model: ChosenModel

    @property
    def signature(self) -> dict[str, str]:
        others = {"the model": self.model.digest, "the skipped files": fingerprint(self.skipped)}
        return others | {file.source: file.stamp for file in self.files}


def filter_sources(settings: Settings) -> FilterSources:
    given, table = settings.input, settings.output_location()
    if not given.paths:
        raise NnlmError(
            "There is no input. Name the run with the model first, and then the text: "
            "nnlm filter OUT PATH -o TABLE"
        )
    if given.dedup == "sentences":
        raise NnlmError('A filter keeps or drops whole rows. Set input.dedup to true or "near".')
    inside = f"{table.resolved()}/"
    for place in given.paths:
        if f"{Location.parse(place).resolved()}/".startswith(inside):
            raise NnlmError(f"The input {place} is or lies in {table}. Write the table elsewhere.")
    _require_free(table)
    listing = list_files(given.paths)
    files = [f for f in listing.files if not str(f.location.resolved()).startswith(inside)]
    skipped = {
        name: why for name, why in listing.skipped.items() if not name.startswith(f"{table}/")
    }
    if not any(file.size for file in files):
        reasons = "".join(f"\n  skipped {name}: {why}" for name, why in list(skipped.items())[:5])
        raise NnlmError(f"There is no text in {', '.join(given.paths[:3])}: it is empty.{reasons}")
    run = nnlm.load(str(settings.filter.run))
    model = ChosenModel.of(run, settings.filter.model)
    return FilterSources(
        files, skipped, Reading.from_settings(given, run.settings["text.tokenizer"]), model
    )


def _require_free(table: Location) -> None:
    if table.info().is_file:
        raise NnlmError(f"{table} is a file. Name a new folder for the Parquet files.")
    names = [child.name for child in table.children() if not child.name.startswith(".")]
    if names and FILTER_WORK not in names:
        raise NnlmError(f"{table} holds other files, such as {names[0]}. Name a new folder.")

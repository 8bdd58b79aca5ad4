"""All settings of a run: a TOML file, then `--set` overrides, checked whole before any work."""

import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from pydantic import Field, model_validator

from nnlm.errors import NnlmError
from nnlm.settings.corpus import InputSettings, TextSettings, VocabSettings
from nnlm.settings.filtering import FilterSettings
from nnlm.settings.models import (
    ArpaSettings,
    CooccurSettings,
    ModelSettings,
    NgramSettings,
    SvdSettings,
    TrainSettings,
)
from nnlm.settings.quality import EvaluateSettings, GateSettings
from nnlm.settings.section import Names, Place, Section, holds_places
from nnlm.settings.spark import SparkSettings
from nnlm.store.encodings import read_text
from nnlm.store.location import Location
from nnlm.store.runs import PublishedRun

SPARK_CONF = "spark.conf."


class Settings(Section):
    output: Place | None = None
    """The folder or object-store URI that holds the results."""
    outputs: Names = []
    """Build only these, and what they need. `default` stands for all but the files that are
    written on request, and `export` for the vectors in every format."""
    keep_runs: int | None = Field(default=None, ge=1)
    """After each new run, do as `nnlm clean --keep` does. By default nothing is ever deleted."""
    input: InputSettings = InputSettings()
    text: TextSettings = TextSettings()
    vocab: VocabSettings = VocabSettings()
    ngram: NgramSettings = NgramSettings()
    arpa: ArpaSettings = ArpaSettings()
    cooccur: CooccurSettings = CooccurSettings()
    svd: SvdSettings = SvdSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()
    filter: FilterSettings = FilterSettings()
    spark: SparkSettings = SparkSettings()

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.text.lexicon and self.vocab.file:
            raise NnlmError("text.lexicon is the vocabulary already. Leave vocab.file out.")
        weights, others = len(self.arpa.weights), len(self.arpa.mix)
        if weights and weights != others + (not self.only_mixes):
            own = "" if self.only_mixes else "one for this corpus, and then "
            raise NnlmError(
                f"arpa.weights has {weights} value(s). Give {own}one for each of the {others} in "
                "arpa.mix."
            )
        return self

    @classmethod
    def load(cls, file: str | None = None, overrides: Sequence[str] = (), **given: Any) -> Self:
        """`overrides` are `key=value` strings. `given` values, by key, count unless empty."""
        return cls.overridden(_read_file(Location.parse(file)) if file else {}, overrides, **given)

    @classmethod
    def overridden(cls, values: dict[str, Any], overrides: Sequence[str], **given: Any) -> Self:
        """As `load` does, with `values` in the place of a file's."""
        later = dict(map(_parse_override, overrides)) | {k: v for k, v in given.items() if v}
        return cls.given(_flattened(values) | later)

    @classmethod
    def given(cls, values: dict[str, Any]) -> Self:
        """By dotted key or in sections. A relative path starts at the working folder."""
        return cls.from_keys(_anchored(_flattened(values), Location.parse(os.curdir)))

    @classmethod
    def from_keys(cls, values: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {}
        for key, value in values.items():
            *sections, name = key.split(".", 2 if key.startswith(SPARK_CONF) else -1)
            table = nested
            for section in sections:
                table = table.setdefault(section, {})
                if not isinstance(table, dict):
                    raise NnlmError(f"Setting {section} is given as a value and as a section.")
            table[name] = value
        return cls.checked(nested)

    @classmethod
    def of_run(cls, run: PublishedRun) -> dict[str, Any]:
        """By dotted key. A setting that is newer than the run has its default."""
        known, stored = cls.fields_by_key(), run.stored_settings.items()
        return cls().by_key() | {k: v for k, v in stored if k in known or k.startswith(SPARK_CONF)}

    @property
    def only_mixes(self) -> bool:
        """Whether the run has no corpus, and works on other people's models alone."""
        return bool(self.arpa.mix and not self.input.paths)

    def output_location(self) -> Location:
        if not self.output:
            raise NnlmError("There is no output. Give a folder with -o, or set `output`.")
        return Location.parse(self.output)

    def chosen(self) -> dict[str, Any]:
        """Those that are not at their default, in sections."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def by_key(self) -> dict[str, Any]:
        return _flattened(self.model_dump(mode="json"))


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    values = {}
    for name, value in table.items():
        is_table = isinstance(value, dict)
        values.update(_flattened(value, f"{prefix}{name}.") if is_table else {prefix + name: value})
    return values


def _read_file(file: Location) -> dict[str, Any]:
    try:
        return _anchored(_flattened(tomllib.loads(read_text(file))), file.parent)
    except tomllib.TOMLDecodeError as error:
        raise NnlmError(
            f"{file} is not valid TOML: {error}. Write lines such as ngram.order = 5, and put "
            'text in quotes: output = "out".'
        ) from None


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise NnlmError(f"--set takes key=value, such as ngram.order=5, but got {override!r}.")
    second = re.search(r"[,; ]([\w.]+)=", text)
    if second and second[1] in Settings.fields_by_key() and not key.startswith(SPARK_CONF):
        raise NnlmError(f"{override!r} holds several settings. Give each its own --set.")
    if key in _place_keys() and not re.match(r"""["']|\[\s*["'\]]""", text):
        return key, text  # A file may be named 2024 or [1].
    with suppress(tomllib.TOMLDecodeError):
        return key, tomllib.loads(f"value = {text}")["value"]
    return key, text


def _place_keys() -> list[str]:
    fields = Settings.fields_by_key()
    return [key for key, field in fields.items() if holds_places(field.annotation)]


def _anchored(values: dict[str, Any], folder: Location) -> dict[str, Any]:
    """With relative paths made absolute, so that they mean the same wherever the run starts."""

    def anchor(place: Any) -> Any:
        if isinstance(place, list):
            return [anchor(item) for item in place]
        if not isinstance(place, str) or not place:
            return place
        is_relative = "://" not in place and not os.path.isabs(os.path.expanduser(place))
        return str(Location.parse(str(folder / place) if is_relative else place))

    places = _place_keys()
    return {key: anchor(value) if key in places else value for key, value in values.items()}

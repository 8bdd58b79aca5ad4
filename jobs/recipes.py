"""What a stage's result depends on, and how to say in words that it has changed."""

from typing import Any

from jobs.graph import STAGES
from jobs.stage import Stage
from nnlm.settings import Settings
from nnlm.settings.models import NOT_IN_RECIPE
from nnlm.store.record import Builds, Record
from nnlm.store.results import Encoded, Tokenized, Vocab

Recipe = dict[str, Any]
NAMED_CHANGES = 3


def recipe_of(stage: Stage, settings: Settings, inputs: Builds, sources: Any) -> Recipe:
    if stage.reads_every_build:  # It shows their figures and times, which no digest covers.
        read = {name: record.folder.name for name, record in inputs.items()}
    else:
        covered = {Tokenized.stage, Vocab.stage} if _stands_on_encode(stage, settings) else ()
        read = {name: record.digest for name, record in inputs.items() if name not in covered}
    return {
        "stage": stage.name,
        "version": stage.version,
        "settings": {
            key: value
            for key, value in settings.by_key().items()
            if {key, key.partition(".")[0]} & set(stage.settings) and key not in NOT_IN_RECIPE
        },
        "inputs": read,
        "sources": sources.signature if sources else {},
    }


def _stands_on_encode(stage: Stage, settings: Settings) -> bool:
    """The digest of `encode` covers the corpus and the vocabulary for every stage after it."""
    needed = stage.needed(settings)
    return Encoded.stage in needed or any(_stands_on_encode(STAGES[n], settings) for n in needed)


def why_rebuild(recipe: Recipe, earlier: Record | None) -> str:
    if earlier is None:
        return "not built yet"
    before = earlier.recipe
    if before == recipe:
        return _listed([f"{name} is missing or damaged" for name in earlier.damaged_files()])
    changes = ["this version of nnlm builds it otherwise"] * (
        before["version"] != recipe["version"]
    )
    changes += [
        f"{key} changed from {before['settings'].get(key)!r} to {value!r}"
        for key, value in recipe["settings"].items()
        if before["settings"].get(key) != value
    ]
    for part in ("sources", "inputs"):
        old, new = before[part], recipe[part]
        changes += [f"{name} was added" for name in new if name not in old]
        changes += [f"{name} was removed" for name in old if name not in new]
        changes += [f"{name} changed" for name in new if old.get(name, new[name]) != new[name]]
    return _listed(changes)


def _listed(changes: list[str]) -> str:
    more = len(changes) - NAMED_CHANGES
    return "; ".join(changes[:NAMED_CHANGES]) + (f"; and {more} more" if more > 0 else "")

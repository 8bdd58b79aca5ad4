"""What a stage's result depends on, and how to say in words that it has changed."""

from collections.abc import Mapping
from typing import Any

from jobs.stage import Stage
from nnlm.settings import Settings
from nnlm.settings.models import NOT_IN_RECIPE
from nnlm.store.record import Record

Recipe = dict[str, Any]
NAMED_CHANGES = 3


def recipe_of(
    stage: Stage, settings: Settings, built: Mapping[str, Record], sources: Any
) -> Recipe:
    inputs = [*stage.needed(settings), *(name for name in stage.uses if name in built)]
    return {
        "stage": stage.name,
        "version": stage.version,
        "settings": {
            key: value
            for key, value in settings.by_key().items()
            if {key, key.partition(".")[0]} & set(stage.settings) and key not in NOT_IN_RECIPE
        },
        "inputs": {name: built[name].digest for name in inputs},
        "sources": sources.signature if sources else {},
    }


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

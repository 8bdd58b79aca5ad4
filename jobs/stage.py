"""What a stage is, and what it is given to build its folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from jobs.spark.cluster import Cluster
from nnlm.process.progress import Progress
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.record import Facts, Record


@dataclass(frozen=True, kw_only=True)
class Work:
    """One attempt at building a stage."""

    stage: str
    settings: Settings
    folder: Location
    """Empty at first. What is left here is the stage's result."""
    scratch: Location
    """Named by the fingerprint: it outlives a failed attempt and goes once the stage is built."""
    shelf: Location
    """Shared by all builds of this stage, for pieces that later builds can use again."""
    inputs: Mapping[str, Record]
    """The built stages that this one reads, directly or through others."""
    sources: Any
    """What the stage's `sources` function returned."""
    cluster: Cluster
    progress: Progress


@dataclass(frozen=True, kw_only=True)
class Stage:
    name: str
    summary: str
    version: int = 1
    """Raise it when the same recipe would give another result."""
    needs: tuple[str, ...] | Callable[[Settings], tuple[str, ...]] = ()
    uses: tuple[str, ...] = ()
    """Stages that it reads if the run has them, and does without otherwise."""
    brings: tuple[str, ...] = ()
    """Stages that are built whenever this one is."""
    settings: tuple[str, ...] = ()
    """The keys, or whole sections, that the result depends on."""
    sources: Callable[[Settings], Any] | None = None
    """Looks at files outside the output, before any work. Its result has a `signature` mapping."""
    on_request: bool = False
    """Built only if it is named among the outputs."""
    refusal: Callable[[Settings], str | None] = lambda settings: None
    """Says why these settings rule the stage out, if they do."""
    published_as: str | None = None
    """Its folder in a run, if not its name. Empty for a stage that only other stages read."""
    uses_spark: bool = True
    repeatable: bool = True
    """False if a rebuild may give other numbers, so that all which read it must follow."""
    module: str | None = None
    """Its module in `jobs.stages`, if not its name. It is imported only to build."""

    @property
    def public_name(self) -> str:
        return self.name if self.published_as is None else self.published_as

    def needed(self, settings: Settings) -> tuple[str, ...]:
        return self.needs(settings) if callable(self.needs) else self.needs

    def build(self, work: Work) -> Facts:
        """Fill `work.folder`. The facts `digest` and `shelved` become fields of the record."""
        return import_module(f"jobs.stages.{self.module or self.name}").build(work)

"""What a stage is, and what it is given to build its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from inspect import get_annotations
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from jobs.spark.cluster import Cluster
from nnlm.process.progress import Progress
from nnlm.settings import Settings
from nnlm.store.checksums import Range, in_threads
from nnlm.store.location import Location
from nnlm.store.record import Builds, Built
from nnlm.store.results import Result

# Beyond this, the executors read a build back sooner than the driver does.
DRIVER_CHECKSUM_BYTES = 2 << 30


@dataclass(frozen=True)
class Work:
    """One attempt at building a stage."""

    version: int
    run: str
    """The name of the run that builds it. Later runs may reuse the build."""
    settings: Settings
    folder: Location
    """Empty at first. What is left here is the stage's output."""
    scratch: Location
    """It outlives a failed attempt, and goes once the stage is built."""
    other_scratch: list[Location]
    """That of other attempts, stopped or running, to copy from but not to change."""
    cache: Location
    """Shared by all builds of this stage, for files that later builds can use again."""
    cluster: Cluster
    progress: Progress


@dataclass(frozen=True)
class Cached[R: Result]:
    """The result of a stage whose output lies partly in `Work.cache`."""

    result: R
    folders: list[str]
    """Those there that belong to this build."""
    digest: str
    """Of the content, so that a rebuild which finds it the same leaves later stages standing."""


@dataclass(frozen=True)
class Stage:
    function: Callable[..., Result | Cached | None]
    """Gives the stage its name, its summary and, by their types, its inputs."""
    version: int = 1
    """Raise it when the same recipe would give another result."""
    settings: tuple[str, ...] = ()
    """The keys, or whole sections, that the result depends on."""
    sources: Callable[[Settings], Any] | None = None
    """Looks at files outside the output, before any work. Its result has a `signature` mapping,
    and goes to the function's parameter `sources`, if it has one."""
    picks: Callable[[Settings], Sequence[type[Result]]] | None = None
    """The optional inputs that these settings need. The others are then None."""
    comes_with: tuple[type[Result] | UnionType, ...] = ()
    """It is built, unasked, in a run that holds all of these. Of `A | B`, either will do."""
    on_request: bool = False
    """Built only if it is named among the outputs."""
    copies: tuple[str, ...] = ()
    """Those of its files that `nnlm export` writes too. A run without them says how to get them."""
    refusal: Callable[[Settings], str | None] = lambda settings: None
    """Says why these settings rule the stage out, if they do."""
    published_as: str | None = None
    """Its folder in a run, if not its name. Empty for a stage that only other stages read."""
    uses_spark: bool = True
    repeatable: bool = True
    """False if a rebuild may give other numbers, so that all which read it must follow."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or self.name).removesuffix(".")

    @property
    def public_name(self) -> str:
        return self.name if self.published_as is None else self.published_as

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        return {
            role: hint for role, hint in get_annotations(self.function).items() if role != "return"
        }

    @property
    def reads_every_build(self) -> bool:
        return Builds in self._parameters.values()

    def comes_along(self, stages: set[str]) -> bool:
        choices = [get_args(each) or (each,) for each in self.comes_with]
        return bool(choices) and all(stages & {_kind(k).stage for k in each} for each in choices)

    def depends_on(self, key: str) -> bool:
        return key in self.settings or key.partition(".")[0] in self.settings

    def needed(self, settings: Settings) -> list[str]:
        """The stages without which it cannot be built."""
        kinds = [_kind(hint) for hint in self._parameters.values() if get_origin(hint) is Built]
        return [kind.stage for kind in [*kinds, *(self.picks(settings) if self.picks else ())]]

    def inputs(self, settings: Settings, earlier: list[str]) -> list[str]:
        """Those, and the others that it reads of the `earlier` stages of its run."""
        hints = [] if self.picks else self._parameters.values()
        optional = {_kind(hint).stage for hint in hints if NoneType in get_args(hint)}
        read = [name for name in earlier if name in optional or self.reads_every_build]
        return list(dict.fromkeys(self.needed(settings) + read))

    def inputs_among(self, settings: Settings, records: Builds) -> Builds:
        names = self.inputs(settings, list(records))
        return Builds({name: record for name, record in records.items() if name in names})

    def build(self, work: Work, inputs: Builds, sources: Any) -> Result | Cached | None:
        def argument(role: str, hint: Any) -> Any:
            if role == "sources":
                return sources
            return work if hint is Work else inputs if hint is Builds else inputs.find(_kind(hint))

        return self.function(*(argument(*parameter) for parameter in self._parameters.items()))


def spread(
    cluster: Cluster, checksum: Callable[[Range], str], ranges: Sequence[Range]
) -> list[str]:
    if sum(each.size for each in ranges) < DRIVER_CHECKSUM_BYTES:
        return in_threads(checksum, ranges)
    return cluster.map(checksum, ranges, step="checksums")


def _kind(hint: Any) -> type[Result]:
    """`Vocab`, of `Built[Vocab]` or `Built[Vocab] | None`."""
    return _kind(get_args(hint)[0]) if get_origin(hint) else hint

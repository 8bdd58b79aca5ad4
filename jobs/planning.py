"""Which of the stages a run has."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from jobs.graph import STAGES
from jobs.stage import Stage
from nnlm.errors import NnlmError
from nnlm.settings import Settings
from nnlm.settings.models import DECODER_KEYS
from nnlm.store.results import Arpa, Evaluation

_ALIASES = {"export": ("export_svd", "export_nnlm")}


def plan(settings: Settings, holding: Iterable[str] = ()) -> list[Stage]:
    """The stages that these settings ask for and those in `holding`, with all that they need."""
    aliases = _ALIASES | {"default": _by_default(settings)}
    outputs = settings.outputs or ["default"]
    names = [name for output in outputs for name in aliases.get(output, (output,))]
    for name in names:
        if name not in STAGES:
            near = " or ".join(get_close_matches(name, [*STAGES, *aliases], n=2, cutoff=0.7))
            raise NnlmError(
                f"There is no output {name!r}.{f' Did you mean {near}?' * bool(near)}\n"
                "`svd` gives word vectors, `arpa` an n-gram model and `train` the neural model. "
                "`nnlm settings` lists them all."
            )
        if reason := STAGES[name].refusal(settings):
            raise NnlmError(f"{reason}.")
    wanted, added = set[str](), {*names, *holding, *[Evaluation.stage] * settings.gate.is_on}
    while added - wanted:
        wanted |= added
        added = {need for name in wanted for need in STAGES[name].needed(settings)} | {
            name for name, each in STAGES.items() if each.comes_along(wanted)
        }
    return [each for name, each in STAGES.items() if name in wanted]


def _by_default(settings: Settings) -> tuple[str, ...]:
    if settings.only_mixes:
        return (Arpa.stage,)
    names = [name for name, each in STAGES.items() if not each.on_request]
    names += [Arpa.stage] * any(map(settings.by_key().get, DECODER_KEYS))
    return tuple(name for name in names if not STAGES[name].refusal(settings))


def unwritten_copies(settings: Settings, built: Collection[str]) -> list[Stage]:
    """The stages whose files a run of these lacks, though `nnlm export` can write them."""
    return [
        each
        for name, each in STAGES.items()
        if each.copies and name not in built and not each.refusal(settings)
        if all(need in built for need in each.needed(settings))
    ]

"""The part of the gate that is on by default: a corpus that has mostly vanished is refused."""

import glob

from jobs.graph import STAGES
from nnlm.settings import Settings
from nnlm.store.location import Location
from nnlm.store.record import Builds
from nnlm.store.results import Tokenized
from nnlm.store.runs import PublishedRun

_ALLOWANCES = {"input.error_budget", "input.allow_truncated"}


def find_shrinkage(settings: Settings, run: Builds, previous: PublishedRun | None) -> list[str]:
    if previous is None:
        return []
    # Without defaults: a run from before a setting existed may have read its text otherwise.
    before, now = previous.stored_settings, settings.by_key()
    if not _is_the_same_corpus(before.get("input.paths", []), settings.input.paths):
        return []
    old, new = (stages.need(Tokenized).result for stages in (previous.stages, run))
    reading = filter(STAGES[Tokenized.stage].depends_on, now.keys() - _ALLOWANCES)
    if all(before.get(key) == now[key] for key in (*reading, "text.user_dict", "text.lexicon")):
        unit, had, has = "tokens", *(read.tokens + read.stopwords_removed for read in (old, new))
    else:  # The same text may now give any number of tokens.
        unit, had, has = "bytes", old.bytes, new.bytes
    if had - has <= settings.gate.max_shrink * had:
        return []
    return [
        f"The text has shrunk by {1 - has / had:.0%}, from {had:,} {unit} in {old.files:,} file(s) "
        f"to {has:,} in {new.files:,}, which is more than gate.max_shrink."
    ]


def _is_the_same_corpus(before: list[str], now: list[str]) -> bool:
    """A shell's pattern names fewer files once they are gone, and that is no choice of the user."""
    dropped = set(before) - set(now)
    is_chosen = (glob.has_magic(path) or Location.parse(path).exists() for path in dropped)
    return dropped != set(before) and not any(is_chosen)

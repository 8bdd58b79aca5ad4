"""The runs of an output: what tells them apart, and going back to an earlier one."""

from collections.abc import Iterable, Sequence
from typing import Any

from nnlm.errors import NnlmError
from nnlm.store import layout
from nnlm.store.checksums import DamagedFile
from nnlm.store.location import Location
from nnlm.store.results import Evaluation, Tokenized, Vocab
from nnlm.store.runs import Hold, PublishedRun, latest_run, list_runs, set_latest, was_accepted
from nnlm.store.store import Store


def open_output(place: str) -> Store:
    root = Location.parse(place)
    if not (root / layout.MARKER_NAME).exists():
        raise NnlmError(f"{root} is not an output of nnlm. Name the folder that was given to -o.")
    return Store(root)


def describe_run(run: PublishedRun, latest: PublishedRun | None) -> dict[str, Any]:
    hold = Hold.read(run.folder)
    vocab, measured = run.stages.find(Vocab), run.stages.find(Evaluation)
    models = measured.result.perplexity.get("test", {}).values() if measured else ()
    return {
        "id": run.id,
        "state": "latest" if latest and run.id == latest.id else hold.kind if hold else "earlier",
        "faults": hold.faults if hold else [],
        "published": run.published,
        "tokens": corpus.result.tokens if (corpus := run.stages.find(Tokenized)) else 0,
        "vocabulary": vocab and vocab.result.size,
        "bits_per_char": _least(score.get("bits_per_char") for score in models),
        "perplexity": _least(score["perplexity"] for score in models),
        "stages": list(run.stages),
    }


def _least(figures: Iterable[float | None]) -> float | None:
    return min(filter(None, figures), default=None)


def corpus_name(paths: Sequence[str]) -> str:
    """A few words for the files, folders or patterns that a run read."""
    first = "".join(path.rstrip("/").rpartition("/")[2] for path in paths[:1])
    return f"{first} and {len(paths) - 1} more" if paths[1:] else first


def roll_back(store: Store, run_id: str | None = None) -> PublishedRun:
    """Make the named run the latest, or else the good one before the latest."""
    with store.writing():
        runs = list_runs(store.root)
        try:
            latest = latest_run(store.root)
        except DamagedFile:
            latest = None
        target = _named(runs, run_id) if run_id else _before(runs, latest)
        if damaged := target.damaged_files():
            raise NnlmError(f"Run {target.id} has lost {damaged[0]}. Choose another.")
        # Or the next scheduled run, finding nothing new, would publish them again.
        for run in runs:
            is_undone = latest and target.published < run.published <= latest.published
            if is_undone and run.builds != target.builds and not Hold.read(run.folder):
                Hold("rolled back", []).write(run.folder)
        (target.folder / layout.HOLD_NAME).remove()
        set_latest(target)
        return target


def _named(runs: list[PublishedRun], run_id: str) -> PublishedRun:
    for run in runs:
        if run.id == run_id:
            return run
    raise NnlmError(f"There is no run {run_id!r}. `nnlm runs` lists them.")


def _before(runs: list[PublishedRun], latest: PublishedRun | None) -> PublishedRun:
    for run in runs:
        if (not latest or run.published < latest.published) and was_accepted(run):
            return run
    raise NnlmError("There is no earlier run to go back to. `nnlm runs` lists them all.")

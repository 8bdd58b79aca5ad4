"""The output that is explored: its runs, what each can answer, and how they compare."""

from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field

from nnlm.errors import NnlmError
from nnlm.queries.run import Run
from nnlm.settings import Settings
from nnlm.store.history import corpus_name, describe_run
from nnlm.store.layout import MARKER_NAME, REPORT_NAME
from nnlm.store.location import Location
from nnlm.store.results import Arpa, Evaluation, Mixed, NeuralModel, NgramModel
from nnlm.store.runs import PublishedRun, latest_run, list_runs, open_run
from nnlm.vectors.arrays import STAGE_OF_VECTORS

LOADED_RUNS = 2


class Output:
    def __init__(self, place: str) -> None:
        """An output, one of its runs, or a copy of a run."""
        self._place = Location.parse(place)
        self._named, self._root = None, self._place
        if not ((self._place / MARKER_NAME).exists() and list_runs(self._place)):
            self._named = open_run(self._place)
            self._root = self._named.folder.parent.parent
        self.open = lru_cache(LOADED_RUNS)(lambda run_id: Run(self._find(run_id)))

    def overview(self) -> dict[str, Any]:
        """The runs as they are now, newest first, and the one to show."""
        runs, latest = self._runs(), latest_run(self._root)
        if not runs:
            raise NnlmError(f"{self._place} holds no finished run any more.")
        return {
            "place": str(self._place),
            "first": (self._named or latest or runs[0]).id,
            "runs": [_description(run, latest) for run in runs],
        }

    def report(self, run_id: str) -> bytes:
        return (self._find(run_id).stages["report"].folder / REPORT_NAME).read_bytes()

    def compare(self, runs: Annotated[list[str], Field(min_length=2)]) -> dict[str, Any]:
        from nnlm.language.figures import without_infinities
        from nnlm.queries.comparing import compare

        rows, notes = compare([Run(self._find(run_id)) for run_id in runs])
        return {"rows": without_infinities(rows), "notes": notes}

    def _runs(self) -> list[PublishedRun]:
        if self._named and not (self._root / MARKER_NAME).exists():
            return [self._named]
        return list_runs(self._root)

    def _find(self, run_id: str) -> PublishedRun:
        for run in self._runs():
            if run.id == run_id:
                return run
        raise NnlmError(f"There is no run {run_id!r} in {self._place}. Reload the page.")


def _description(run: PublishedRun, latest: PublishedRun | None) -> dict[str, Any]:
    settings, measured = Settings.of_run(run), run.stages.find(Evaluation)
    tested = measured.result.perplexity.get("test", {}) if measured else {}
    return describe_run(run, latest) | {
        "corpus": corpus_name(settings["input.paths"] or settings["arpa.mix"]),
        "settings": settings,
        "bits_by_model": {model: score.get("bits_per_char") for model, score in tested.items()},
        "models": _models(run),
        "vectors": [kind for kind, made in STAGE_OF_VECTORS.items() if made.stage in run.stages],
    }


def _models(run: PublishedRun) -> list[str]:
    """The best first. An ARPA file counts only where it is more than a copy of `ngram`."""
    ngram, neural = NgramModel.stage in run.stages, NeuralModel.stage in run.stages
    arpa = Arpa.stage in run.stages and Mixed.stage in run.stages
    held = {"mix": ngram and neural, "nnlm": neural, "ngram": ngram, "arpa": arpa}
    return [model for model, is_held in held.items() if is_held]

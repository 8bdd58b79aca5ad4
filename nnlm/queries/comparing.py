"""Several runs side by side, on the same text."""

import os
from collections.abc import Sequence
from typing import Any

from nnlm.errors import NnlmError
from nnlm.language.comparison import ENOUGH_CHARS, Contender, SharedText, shared_text, unlike_text
from nnlm.language.figures import sum_texts, total_score
from nnlm.language.held_out import Corpus
from nnlm.language.lines import LineScores, is_pipe
from nnlm.language.texts import each_alone
from nnlm.queries.run import Run
from nnlm.settings import Settings
from nnlm.store.results import Tokenized

_WAY_OUT = "Give a text that none of them has seen with --text FILE."


def compare(
    runs: Sequence[Run], file: str | os.PathLike[str] | None = None, model: str | None = None
) -> tuple[list[dict[str, Any]], list[str]]:
    """A row for each run, and what must be borne in mind when reading them."""
    for run in runs:
        try:
            run.language_model(model)
        except NnlmError as error:
            raise NnlmError(f"{run.published.folder}: {error}") from None
    notes = []
    if changed := ", ".join(unlike_text([run.tokenizer.rules for run in runs])):
        notes.append(f"The runs differ in {changed}, so they do not score the same characters.")
    if any((model or run.default_model) == "arpa" for run in runs):
        notes.append(
            "An ARPA file does not spell unknown words, so more of them can lower its bits."
        )
    if file and is_pipe(os.fspath(file)):
        raise NnlmError("Each run reads the text anew, so it cannot come from a pipe. Name a file.")
    if file:
        # One way of reading the file for all, whichever way each read its corpus.
        scores = [_score_file(run, model, os.fspath(file), runs[0].settings) for run in runs]
    else:
        text = _held_out_by_all(runs, notes)
        scores = [_score(run, model, text) for run in runs]
    rows = [
        {
            "run": run.published.id,
            "model": model or run.default_model,
            "vocabulary": len(run.words(model)),
            **score,
        }
        for run, score in zip(runs, scores, strict=True)
    ]
    return rows, notes


def _held_out_by_all(runs: Sequence[Run], notes: list[str]) -> SharedText:
    if not all(Tokenized.stage in run.stages for run in runs):
        raise NnlmError(f"A model that comes with no corpus has no held-out text. {_WAY_OUT}")
    try:
        text = shared_text(list(map(_contender, runs)))
    except FileNotFoundError:
        raise NnlmError(f"A copy of a run does not hold its held-out text. {_WAY_OUT}") from None
    if not text:
        causes = notes or ["These runs have no held-out text in common."]
        raise NnlmError(" ".join([*causes, _WAY_OUT]))
    if text.chars < ENOUGH_CHARS:
        notes.append(f"Only {text.chars:,} characters are held out by all the runs. {_WAY_OUT}")
    return text


def _contender(run: Run) -> Contender:
    output, settings = run.published.folder.parent.parent, Settings.from_keys(run.settings)
    return Contender(run.reader, Corpus.of(output, run.stages.need(Tokenized), settings.input, map))


def _score_file(run: Run, model: str | None, file: str, settings: dict[str, Any]) -> dict[str, Any]:
    scores = LineScores(run.language_model(model))
    list(scores.of_files(file, settings, None))
    return scores.total()


def _score(run: Run, model: str | None, text: SharedText) -> dict[str, Any]:
    chosen = run.language_model(model)
    passages = text.read_by(chosen.reader)
    log_probs = each_alone(chosen.scorer, passages)
    return dict(total_score(sum_texts(passages, log_probs, True)))

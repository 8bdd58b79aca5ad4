"""A run's language models beside those of an earlier run, for the gate and for the summary.

Two runs' own figures cannot be compared if their texts differ. So both score a text that neither
has trained on, in bits per character.
"""

import math

from jobs.stage import Work
from jobs.stages.evaluate import corpus_of, scorers_for
from jobs.verdict import Comparison, Shift
from nnlm.language.comparison import ENOUGH_CHARS, Contender, SharedText, shared_text, unlike_text
from nnlm.language.figures import bits_with_error, sum_texts
from nnlm.language.texts import Reader, each_alone, separately
from nnlm.settings import Settings
from nnlm.store.record import Builds
from nnlm.store.results import NeuralModel, NgramModel, RareWords, Tokenized, Vocab
from nnlm.store.runs import PublishedRun


def compare_models(work: Work, run: Builds, previous: PublishedRun) -> Comparison:
    """Both runs must have a model of the same kind."""
    runs = run, previous.stages
    contenders = [
        _contender(work, run, work.settings),
        _contender(work, previous.stages, Settings.from_keys(Settings.of_run(previous))),
    ]
    if changed := unlike_text([each.rules for each in contenders]):
        return Comparison(
            obstacle=f"{changed[0]} has changed, so this run and {previous.id} do not score the "
            "same text and cannot be compared."
        )
    texts = [shared := shared_text(contenders)] * 2
    if not shared or shared.chars < ENOUGH_CHARS:
        texts = [shared_text([each]) for each in contenders]
    if not (texts[0] and texts[1]):
        subject = f"Run {previous.id}" if texts[0] else "This run"
        return Comparison(
            obstacle=f"{subject} held out no text, so it cannot be compared. Set input.test."
        )
    is_same = texts[0].tokens.values.equals(texts[1].tokens.values)
    now, before = (
        _bits_per_char(work, stages, contender.reader, text)
        for stages, contender, text in zip(runs, contenders, filter(None, texts), strict=True)
    )
    shifts = []
    for model in filter(before.__contains__, now):
        (old, old_error), (new, error) = before[model], now[model]
        shifts.append(Shift(model, old, new, 0 if is_same else 2 * math.hypot(old_error, error)))
    return Comparison(shifts, texts[0].chars, is_same)


def _contender(work: Work, run: Builds, settings: Settings) -> Contender:
    reader = Reader.open(run.need(Tokenized), run.need(Vocab), run.find(RareWords))
    return Contender(reader, corpus_of(work, run.need(Tokenized), settings.input))


def _bits_per_char(
    work: Work, run: Builds, reader: Reader, text: SharedText
) -> dict[str, tuple[float, float]]:
    """By model, with the standard error."""
    stream = separately(passages := text.read_by(reader))
    scorers = scorers_for(work, run.find(NgramModel), run.find(NeuralModel), stream)
    return {
        model: bits_with_error(sum_texts(passages, each_alone(scorer, passages), True))
        for model, scorer in scorers.items()
    }

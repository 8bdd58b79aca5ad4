"""What Prefect's UI shows of a run's results. All is Markdown, in which users' text stays text."""

import base64
import logging
import re
from collections.abc import Iterable, Sequence

import numpy as np
from prefect.artifacts import create_markdown_artifact

from jobs.arpa_summary import describe_arpa
from jobs.corpus_summary import describe_corpus
from jobs.filter_job import FilterOutcome
from jobs.pipeline import Outcome
from jobs.summary import describe_models, summarize
from nnlm.neural.curve import read_curve
from nnlm.report.charts import Chart, line_chart
from nnlm.store.record import Builds, Built
from nnlm.store.results import Arpa, Evaluation, NeuralModel, Svd, Vocab
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors

_SIGNIFICANT = re.compile(r"[!-+\-/:-@\[-`{-~]|(?<=www)\.", re.IGNORECASE)
_LINK_SIGN = re.compile(r"(?<=:)(?=//)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)

logger = logging.getLogger(__name__)


def escape(text: str) -> str:
    # Markdown makes links of addresses even when they are escaped, so a word joiner breaks those.
    text = _LINK_SIGN.sub("\u2060", " ".join(text.split()))
    return _SIGNIFICANT.sub(r"\\\g<0>", text.encode(errors="replace").decode())


def show_stage(stage: str, stages: Builds) -> None:
    """The artifacts of a stage, whether it was built or reused."""
    if stage == Vocab.stage:
        _show("corpus", "What was read", _bullets(describe_corpus(stages)))
    if stage == Arpa.stage and (figures := _bullets(describe_arpa(stages))):
        _show("arpa", "What the ARPA file holds", figures)
    if stage == NeuralModel.stage:
        _show("loss-curve", "How training went", _loss_curve(stages.need(NeuralModel)))
    if stage == Evaluation.stage and (figures := _bullets(describe_models(stages))):
        _show("perplexity", "Scores of the models and vectors", figures)
    for kind, source in STAGE_OF_VECTORS.items():
        if stage == source.stage:
            _show(f"neighbours-{kind}", f"Nearest words, {kind}", _neighbours(stages, source))


def show_outcome(outcome: Outcome | FilterOutcome) -> None:
    lines = summarize(outcome).encode(errors="replace").decode().splitlines()
    logger.info("%s", "\n".join(lines))
    _show("summary", "What this run built", "\n".join(f"    {line}" for line in lines))


def _show(key: str, description: str, markdown: str) -> None:
    create_markdown_artifact(markdown, key=f"nnlm-{key}", description=description)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _neighbours(stages: Builds, source: type[NeuralModel | Svd]) -> str:
    from nnlm.ids.vocabulary import Vocabulary
    from nnlm.report.samples import neighbourhoods, telling_words

    vocabulary = Vocabulary.read(stages.need(Vocab).folder)
    vectors = read_vectors(stages.need(source))
    nearest = neighbourhoods(vectors, vocabulary, telling_words(vocabulary)).neighbours
    rows = [(word, " ".join(token for token, _ in found)) for word, found in nearest.items()]
    return _table(("word", "nearest"), rows)


def _loss_curve(train: Built[NeuralModel]) -> str:
    curve = read_curve(train.folder)
    epochs, losses, perplexities = curve["epoch"], curve["train_loss"], curve["valid_perplexity"]
    chart = line_chart("Training loss", "epoch", epochs, losses)
    rows = [
        (f"{epoch:.2f}", f"{loss:.3f}", f"{perplexity:,.1f}")
        for epoch, loss, perplexity in zip(epochs, losses, perplexities, strict=True)
        if np.isfinite(perplexity)
    ]
    table = _table(("epoch", "training loss", "validation perplexity"), rows) if rows else ""
    return f"{_image(chart) if chart else ''}\n\n{table}"


def _image(chart: Chart) -> str:
    width, height = chart.width, chart.height
    labels: list[tuple[float, float, str, str]]
    labels = [(tick.place, height + 18, "middle", tick.label) for tick in chart.x_ticks]
    labels += [(-8, tick.place + 4, "end", tick.label) for tick in chart.y_ticks]
    labels.append((width / 2, height + 36, "middle", f"{chart.title} by {chart.x_label}"))
    texts = "".join(
        f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
        for x, y, anchor, text in labels
    )
    points = " ".join(f"{x},{y}" for x, y in chart.points)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width + 72}" height="{height + 56}">'
        f'<g transform="translate(50 12)" fill="gray" font-family="sans-serif" font-size="12">'
        f'{texts}<path d="M0 0V{height}H{width}" fill="none" stroke="gray"/>'
        f'<polyline points="{points}" fill="none" stroke="#2b7bd6" stroke-width="2"/></g></svg>'
    )
    return f"![{chart.title}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"

"""The report: one page without scripts or links to anything else, made from a run's stages."""

from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np

from nnlm.ids.special import FIRST_WORD, UNK
from nnlm.ids.vocabulary import Vocabulary
from nnlm.neural.curve import read_curve
from nnlm.report.charts import Chart, line_chart
from nnlm.report.samples import heat_map, neighbourhoods, telling_words
from nnlm.store.record import Record
from nnlm.vectors.arrays import STAGE_OF_VECTORS, VECTORS_FILE, read_array

TOP_NGRAMS = 12


def render_report(stages: Mapping[str, Record]) -> str:
    """Needs `tokenize` and `vocab`, and shows whichever other stages there are."""
    vocabulary = Vocabulary.read(stages["vocab"].folder)
    words = telling_words(vocabulary)
    content: dict[str, Any] = {
        "stages": stages,
        "facts": {name: record.facts for name, record in stages.items()},
        "word_charts": _word_charts(vocabulary, stages["vocab"].facts["tokens"]),
        "top_ngrams": _top_ngrams(vocabulary, stages.get("ngrams")),
        "heat": "cooccur" in stages and heat_map(stages["cooccur"], vocabulary, words),
        "loss_charts": _loss_charts(stages["train"]) if "train" in stages else [],
        "spaces": {
            kind: neighbourhoods(read_array(stages[stage].folder / VECTORS_FILE), vocabulary, words)
            for kind, stage in STAGE_OF_VECTORS.items()
            if stage in stages
        },
    }
    return _environment().get_template("report.html").render(content)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nnlm.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value, digits=0: f"{value:,.{digits}f}"
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    return environment


def _word_charts(vocabulary: Vocabulary, tokens: int) -> list[Chart | None]:
    counts = np.sort(vocabulary.counts[FIRST_WORD:])[::-1]
    counts = counts[counts > 0]
    ranks, covered = np.arange(1, len(counts) + 1), 100 * np.cumsum(counts) / tokens
    return [
        line_chart("Zipf curve: occurrences of a word", "rank", ranks, counts, log="xy"),
        line_chart("Coverage: % of the training text", "commonest words", ranks, covered, log="x"),
    ]


def _loss_charts(train: Record) -> list[Chart | None]:
    curve = read_curve(train.folder)
    titles = {"train_loss": "Training loss", "valid_perplexity": "Validation perplexity"}
    return [
        line_chart(title, "epoch", curve["epoch"], curve[name]) for name, title in titles.items()
    ]


def _top_ngrams(vocabulary: Vocabulary, ngrams: Record | None) -> dict[int, list[tuple[str, int]]]:
    """By order: the text and count of the commonest that have no unknown word."""
    words = FIRST_WORD + np.argsort(-vocabulary.counts[FIRST_WORD:], kind="stable")[:TOP_NGRAMS]
    unigrams = [{"ids": [word], "count": vocabulary.counts[word]} for word in words]
    orders = {**(ngrams.facts["top"] if ngrams else {}), "1": unigrams}
    return {
        int(order): [
            (" ".join(vocabulary.tokens.take(row["ids"]).to_pylist()), row["count"])
            for row in orders[order]
            if UNK not in row["ids"]
        ][:TOP_NGRAMS]
        for order in sorted(orders, key=int)
    }

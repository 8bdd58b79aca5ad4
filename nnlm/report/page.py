"""The report: one page without scripts or links to anything else, made from a run's stages."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from nnlm.counts.word_counts import counts_by_id
from nnlm.ids.special import FIRST_WORD, UNK
from nnlm.ids.vocabulary import Vocabulary
from nnlm.neural.curve import read_curve
from nnlm.report.charts import Chart, line_chart
from nnlm.report.samples import collocations, heat_map, neighbourhoods, telling_words
from nnlm.store.history import corpus_name
from nnlm.store.record import Builds, Built
from nnlm.store.results import (
    Cooccurrences,
    Evaluation,
    NeuralModel,
    NgramCounts,
    Terms,
    Tokenized,
    TopNgram,
    Vocab,
)
from nnlm.store.tables import part_name, read_parquet
from nnlm.vectors.arrays import STAGE_OF_VECTORS, read_vectors

TOP_NGRAMS, TOP_TERMS = 12, 60


def render_report(stages: Builds, run: str, corpus: Sequence[str]) -> str:
    """Needs the stages up to `evaluate`, and shows whichever others there are."""
    vocab, pairs, neural = stages.need(Vocab), stages.find(Cooccurrences), stages.find(NeuralModel)
    vocabulary = Vocabulary.read(vocab.folder)
    words, counts = telling_words(vocabulary), counts_by_id(stages, vocabulary)
    content: dict[str, Any] = {
        "run": run,
        "corpus": corpus,
        "corpus_name": corpus_name(corpus),
        "stages": stages,
        "read": stages.need(Tokenized).result,
        "vocab": vocab.result,
        "measured": stages.need(Evaluation).result,
        "word_charts": _word_charts(vocabulary, vocab.result.tokens),
        "top_ngrams": _top_ngrams(vocabulary, counts, stages.find(NgramCounts)),
        "terms": _best_terms(found) if (found := stages.find(Terms)) else [],
        "collocations": pairs and collocations(pairs, vocabulary, counts, words),
        "heat": pairs and heat_map(pairs, vocabulary, words),
        "loss_charts": _loss_charts(neural) if neural else [],
        "spaces": {
            kind: neighbourhoods(read_vectors(model), vocabulary, words)
            for kind, stage in STAGE_OF_VECTORS.items()
            if (model := stages.find(stage))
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


def _loss_charts(train: Built[NeuralModel]) -> list[Chart | None]:
    curve = read_curve(train.folder)
    titles = {"train_loss": "Training loss", "valid_perplexity": "Validation perplexity"}
    return [
        line_chart(title, "epoch", curve["epoch"], curve[name]) for name, title in titles.items()
    ]


def _best_terms(terms: Built[Terms]) -> list[dict[str, Any]]:
    return read_parquet(terms.folder / part_name(0))[:TOP_TERMS].to_pylist()


def _top_ngrams(
    vocabulary: Vocabulary, counts: np.ndarray, ngrams: Built[NgramCounts] | None
) -> dict[int, list[tuple[str, int]]]:
    """By order: the text and count of the commonest that have no unknown word."""
    words = FIRST_WORD + np.argsort(-counts[FIRST_WORD:], kind="stable")[:TOP_NGRAMS]
    unigrams = [TopNgram(ids=[word], count=counts[word]) for word in words]
    orders = {**(ngrams.result.top if ngrams else {}), "1": unigrams}
    return {
        int(order): [
            (" ".join(vocabulary.tokens.take(row["ids"]).to_pylist()), row["count"])
            for row in orders[order]
            if UNK not in row["ids"]
        ][:TOP_NGRAMS]
        for order in sorted(orders, key=int)
    }

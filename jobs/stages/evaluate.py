"""Perplexities on the held-out text, the mixing weight, and the scores of the word vectors."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jobs.spark.cluster import Cluster
from jobs.stage import Work
from nnlm.ids.sentences import Sentences
from nnlm.ids.special import BOS
from nnlm.ids.vocabulary import Vocabulary
from nnlm.language.scoring import (
    DEFAULT_MIX_WEIGHT,
    Perplexity,
    Scorer,
    fit_mix_weight,
    mix,
    without_infinities,
)
from nnlm.ngram.index import SLOT, NgramScorer, NgramSet, fill_index, slots_for
from nnlm.ngram.model_tables import ModelPart, ModelRows, model_parts
from nnlm.store.location import Location
from nnlm.store.record import Built
from nnlm.store.results import (
    Encoded,
    Evaluation,
    NeuralModel,
    NgramModel,
    Repeats,
    Svd,
    TextScore,
    Vocab,
)
from nnlm.store.tables import as_numpy, read_arrow
from nnlm.vectors.arrays import read_vectors
from nnlm.vectors.evaluation import evaluate_files

if TYPE_CHECKING:
    from pyspark import Broadcast


class HeldOut(NamedTuple):
    stream: np.ndarray
    targets: np.ndarray
    """False for `<s>`, and in sentences that also occur in training."""


def build(
    work: Work,
    encoded: Built[Encoded],
    repeats: Built[Repeats],
    vocab: Built[Vocab],
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    svd: Built[Svd] | None,
) -> Evaluation:
    texts = dict(held_out_texts(encoded, repeats))
    streams = [text.stream for text in texts.values()]
    scorers = scorers_for(work.cluster, ngram, neural, np.concatenate(streams)) if texts else {}
    log_probs: dict[str, dict[str, np.ndarray]] = {split: {} for split in texts if scorers}
    for done, (split, model) in enumerate(product(texts, scorers)):
        work.progress("scoring held-out text", done, len(texts) * len(scorers), "passes")
        log_probs[split][model] = scorers[model].log_probs(*texts[split])

    weight = None
    if ngram and neural:
        weight = (
            fit_mix_weight(*log_probs["valid"].values()) if "valid" in texts else DEFAULT_MIX_WEIGHT
        )
        for by_model in log_probs.values():
            by_model["mix"] = mix(by_model["ngram"], by_model["nnlm"], weight)
    files = work.settings.evaluate.similarity, work.settings.evaluate.analogy
    measured = Evaluation(
        perplexity={
            split: {model: _figures(texts[split], scores) for model, scores in by_model.items()}
            for split, by_model in log_probs.items()
        },
        repeated_share=repeats.result.repeated_share,
        mix_weight=weight,
        vectors={
            kind: evaluate_files(read_vectors(built), Vocabulary.read(vocab.folder), *files)
            for kind, built in (("nnlm", neural), ("svd", svd))
            if built and any(files)
        },
    )
    (work.folder / "figures.json").write_json(vars(measured))
    return measured


def held_out_texts(encoded: Built[Encoded], marks: Built[Repeats]) -> Iterator[tuple[str, HeldOut]]:
    for split in ("valid", "test"):
        if files := [shard["file"] for shard in encoded.result.shards[split]]:
            text = Sentences.concatenate([Sentences.read(encoded.folder / file) for file in files])
            repeated = np.concatenate(
                [as_numpy(read_arrow(marks.folder / f)["repeated"]) for f in files]
            )
            stream = text.stream()
            targets = stream != BOS
            targets[targets] = ~text.per_token(repeated)
            if targets.any():
                yield split, HeldOut(stream, targets)


def scorers_for(
    cluster: Cluster,
    ngram: Built[NgramModel] | None,
    neural: Built[NeuralModel] | None,
    stream: np.ndarray,
) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {}
    if ngram:
        scorers["ngram"] = _ngram_scorer(cluster, ngram, stream)
    if neural:
        from nnlm.neural.scoring import NeuralScorer

        scorers["nnlm"] = NeuralScorer(neural.folder)
    return scorers


def _ngram_scorer(cluster: Cluster, model: Built[NgramModel], stream: np.ndarray) -> NgramScorer:
    """Made of just the rows that this text needs, since the model may not fit on the driver."""
    order, size = model.result.order, model.result.rows[0]
    pick = partial(_pick, cluster.share(NgramSet(stream, order)), model.folder, order)
    parts = cluster.map(pick, model_parts(model), step="looking up n-grams", total_bytes=model.size)
    slots = np.zeros(slots_for(size, sum(len(rows.log_probs) for rows in parts[1:])), SLOT)
    fill_index(slots, size, parts)
    return NgramScorer(slots, size, order)


def _pick(
    wanted: "Broadcast[NgramSet]", folder: Location, order: int, part: ModelPart
) -> ModelRows:
    return wanted.value.pick(ModelRows.read(folder, part, order))


def _figures(text: HeldOut, log_probs: np.ndarray) -> TextScore:
    total = Perplexity()
    total.add(text.stream[text.targets], log_probs)
    return without_infinities(total.figures())

"""Perplexities on the held-out text, the mixing weight, and the scores of the word vectors."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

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
from nnlm.store.record import Facts
from nnlm.store.tables import as_numpy, read_arrow
from nnlm.vectors.arrays import STAGE_OF_VECTORS, VECTORS_FILE, read_array
from nnlm.vectors.evaluation import evaluate_files

if TYPE_CHECKING:
    from pyspark import Broadcast


class HeldOut(NamedTuple):
    stream: np.ndarray
    targets: np.ndarray
    """False for `<s>`, and in sentences that also occur in training."""


def build(work: Work) -> Facts:
    texts = dict(held_out_texts(work))
    streams = [text.stream for text in texts.values()]
    scorers = scorers_for(work, np.concatenate(streams)) if texts else {}
    log_probs: dict[str, dict[str, np.ndarray]] = {split: {} for split in texts if scorers}
    for done, (split, model) in enumerate(product(texts, scorers)):
        work.progress("scoring held-out text", done, len(texts) * len(scorers), "passes")
        log_probs[split][model] = scorers[model].log_probs(*texts[split])

    weight = None
    if {"ngram_lm", "train"} <= work.inputs.keys():
        weight = (
            fit_mix_weight(*log_probs["valid"].values()) if "valid" in texts else DEFAULT_MIX_WEIGHT
        )
        for by_model in log_probs.values():
            by_model["mix"] = mix(by_model["ngram"], by_model["nnlm"], weight)
    figures = {
        "perplexity": {
            split: {model: _figures(texts[split], scores) for model, scores in by_model.items()}
            for split, by_model in log_probs.items()
        },
        "repeated_share": work.inputs["heldout"].facts["repeated_share"],
        "mix_weight": weight,
        "vectors": dict(_vector_scores(work)),
    }
    (work.folder / "figures.json").write_json(figures)
    return figures


def held_out_texts(work: Work) -> Iterator[tuple[str, HeldOut]]:
    encoded, marks = work.inputs["encode"], work.inputs["heldout"]
    for split in ("valid", "test"):
        if files := [shard["file"] for shard in encoded.facts["shards"][split]]:
            text = Sentences.concatenate([Sentences.read(encoded.folder / file) for file in files])
            repeated = np.concatenate(
                [as_numpy(read_arrow(marks.folder / f)["repeated"]) for f in files]
            )
            stream = text.stream()
            targets = stream != BOS
            targets[targets] = ~text.per_token(repeated)
            if targets.any():
                yield split, HeldOut(stream, targets)


def scorers_for(work: Work, stream: np.ndarray) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {}
    if "ngram_lm" in work.inputs:
        scorers["ngram"] = _ngram_scorer(work, stream)
    if "train" in work.inputs:
        from nnlm.neural.scoring import NeuralScorer

        scorers["nnlm"] = NeuralScorer(work.inputs["train"].folder)
    return scorers


def _ngram_scorer(work: Work, stream: np.ndarray) -> NgramScorer:
    """Made of just the rows that this text needs, since the model may not fit on the driver."""
    model = work.inputs["ngram_lm"]
    order, size = model.facts["order"], model.facts["rows"][0]
    pick = partial(_pick, work.cluster.share(NgramSet(stream, order)), model.folder, order)
    parts = work.cluster.map(
        pick, model_parts(model), step="looking up n-grams", total_bytes=model.size
    )
    slots = np.zeros(slots_for(size, sum(len(rows.log_probs) for rows in parts[1:])), SLOT)
    fill_index(slots, size, parts)
    return NgramScorer(slots, size, order)


def _pick(
    wanted: "Broadcast[NgramSet]", folder: Location, order: int, part: ModelPart
) -> ModelRows:
    return wanted.value.pick(ModelRows.read(folder, part, order))


def _figures(text: HeldOut, log_probs: np.ndarray) -> Facts:
    total = Perplexity()
    total.add(text.stream[text.targets], log_probs)
    return without_infinities(total.figures())


def _vector_scores(work: Work) -> Iterator[tuple[str, list[Facts]]]:
    files = work.settings.evaluate
    for kind, stage in STAGE_OF_VECTORS.items():
        if stage in work.inputs and (files.similarity or files.analogy):
            vectors = read_array(work.inputs[stage].folder / VECTORS_FILE)
            vocabulary = Vocabulary.read(work.inputs["vocab"].folder)
            yield kind, evaluate_files(vectors, vocabulary, files.similarity, files.analogy)

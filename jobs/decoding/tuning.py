"""Tuning a mixed model: the tasks gather evidence, the driver fits, and the tasks apply."""

from functools import partial

import numpy as np

from jobs.decoding.forest import Forest
from jobs.spark.cluster import Cluster
from nnlm.ngram.tree import Model, Tree
from nnlm.ngram.tuning import Evidence, fit_coefficients, gather_evidence, tuned

# More tokens than this give the same few dozen coefficients.
MOST_TOKENS = 1 << 17


def tune(cluster: Cluster, before: Forest, after: Forest) -> float | None:
    """Writes the models of `after`, and returns their bits per character."""
    by_task = cluster.map(partial(_gather, before), before.tasks, step="reading validation text")
    evidence = list(map(Evidence.concatenate, zip(*by_task, strict=True)))
    coefficients = fit_coefficients(before.models.view(0)[0][before.stream()], evidence)
    apply = partial(_apply, before, after, coefficients)
    return after.bits_per_char(cluster.map(apply, before.tasks, step="tuning"))


def _gather(forest: Forest, task: int) -> list[Evidence]:
    stream, places = forest.stream(), forest.text_places(task)
    places = places[places % -(-len(stream) // MOST_TOKENS) == 0]
    tree, model = Tree(*forest.trees.read(task)), Model(*forest.models.read(task))
    return gather_evidence(tree, model, stream, places)


def _apply(before: Forest, after: Forest, coefficients: np.ndarray, task: int) -> np.ndarray:
    tree = Tree(*before.trees.read(task))
    model = tuned(tree, Model(*before.models.read(task)), coefficients)
    after.models.write(task, *model)
    return after.text_probabilities(task, tree, model)

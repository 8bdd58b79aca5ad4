"""The probabilities with which a part of a model's rows comes closest to the whole model.

A row then predicts its word only where no longer row that was kept does, so it must be estimated
anew. That is the idea of Kneser-Ney smoothing and of revised Kneser pruning (Siivola et al. 2007),
here from the whole model's expected counts, so that it serves any model. A row's probability is
its *uses* over its *chances*: the flow through its context, less what comes from longer contexts
that hold the word themselves. Each pass lowers the divergence (Suresh et al. 2021).
"""

from typing import NamedTuple

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.ids.special import BOS
from nnlm.ngram.tree import LEAST_LEFT, Tree, rows_in, summable

# Visits are stored as float32, so a difference below this share of them is rounding.
_ROUNDING = 1e-6
_TINY = 1e-18
# Flows may add up to more than `summable` allows.
_FLOW_UNIT = 64


class Visits(NamedTuple):
    """How often the whole model's text ends in each."""

    rows: np.ndarray
    contexts: np.ndarray


class Fit(NamedTuple):
    uses: np.ndarray
    """How often each row predicts its word."""
    exits: np.ndarray
    """How often each context backs off."""
    passed: np.ndarray
    """The flow that each context passes to its parent: its own, times its back-off weight."""
    flows: np.ndarray
    withheld: np.ndarray
    """For each row, what the contexts that hold a longer row of its word pass on."""
    probabilities: np.ndarray


@kernel
def start_fit(tree: Tree, visits: Visits, passed: np.ndarray, unigrams: np.ndarray) -> Fit:
    """`passed` is a first guess."""
    uses, exits = visits.rows.astype(np.float64), np.empty(len(passed))
    for context in range(len(exits) - 1, 0, -1):
        exits[context] = _exits(tree, visits, context)
        for row in rows_in(tree, context):
            uses[row] = max(uses[row], _ROUNDING * visits.rows[row] + _TINY)
            uses[np.uint32(tree.suffixes[row])] -= visits.rows[row]
    probabilities = np.empty(len(uses))
    for word in range(len(unigrams)):
        probabilities[word] = unigrams[word]
    flows, withheld = np.empty(len(exits)), np.empty(len(uses))
    return Fit(uses, exits, passed.astype(np.float64), flows, withheld, probabilities)


@kernel
def improve(tree: Tree, visits: Visits, fit: Fit) -> None:
    """One pass. The unigrams, which all trees share, stay as they are."""
    uses, exits, passed, flows, withheld, probabilities = fit
    withheld[:] = 0
    for context in range(1, len(flows)):
        flows[context] = visits.contexts[context]
        flows[np.uint32(tree.parents[context])] += passed[context] - visits.contexts[context]
        for row in rows_in(tree, context):
            withheld[np.uint32(tree.suffixes[row])] += passed[context]
    for context in range(1, len(flows)):
        flow = flows[context] = max(flows[context], exits[context])
        total, room = exits[context] / flow, 1.0
        for row in rows_in(tree, context):
            probabilities[row] = uses[row] / max(flow - withheld[row], uses[row])
            total += probabilities[row]
            room -= probabilities[np.uint32(tree.suffixes[row])]
        scale = 1 / total
        for row in rows_in(tree, context):
            probabilities[row] *= scale
        passed[context] = exits[context] / max(room, LEAST_LEFT)


@kernel
def unigram_sums(tree: Tree, visits: Visits, unigrams: np.ndarray) -> np.ndarray:
    """For each word, the visits of this tree's bigrams and the flow that they withhold.

    Under `<s>`, which ends no bigram, stands all the flow that is passed to the root.
    """
    sums = np.zeros((2, len(unigrams)))
    for context in range(tree.depths[1], tree.depths[2]):
        room = 1.0
        for row in rows_in(tree, context):
            room -= unigrams[tree.words[row]]
        passed = _exits(tree, visits, context) / max(room, LEAST_LEFT)
        passed = summable(passed / _FLOW_UNIT) * _FLOW_UNIT
        sums[1, BOS] += passed
        for row in rows_in(tree, context):
            sums[0, tree.words[row]] += summable(visits.rows[row])
            sums[1, tree.words[row]] += passed
    return sums


def refit_unigrams(visits: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """From `unigram_sums`, added up over all trees."""
    uses = np.maximum(visits - sums[0], _ROUNDING * visits)
    uses[BOS] = 0
    weights = uses / np.maximum(sums[1, BOS] - sums[1], uses + _TINY)
    return weights / weights.sum()


@inline
def _exits(tree: Tree, visits: Visits, context: int) -> float:
    exits = visited = np.float64(visits.contexts[np.uint64(context)])
    for row in rows_in(tree, context):
        exits -= visits.rows[row]
    return max(exits, _ROUNDING * visited + _TINY)

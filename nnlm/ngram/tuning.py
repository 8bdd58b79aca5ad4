"""Moving probability between a model's orders, so that it fits the validation text better.

Any back-off model can be read as an interpolated one: a row has a *share* of its own, on top of
what its context's weight gives it from the suffix. Each share and each weight is scaled by a
log-linear function of what the tree tells of it, and the context is normalised again. That tunes
the discounts of Kneser-Ney, and more, but needs no counts, so it serves files and mixtures too.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.ngram.tree import ROOT, Model, Tree, longer_context, normalized, row_of, rows_in

ROW_TRAITS, CONTEXT_TRAITS = 9, 10
# So many of a context's rows stand for all, so that the fit does not grow with the model.
_DRAWN_ROWS = 32
# In nats, for the square of each coefficient. A few sentences then change next to nothing.
_PRIOR = 5.0
_MOST_STEPS = 60
_TINY = 1e-12


class Evidence(NamedTuple):
    """The tokens whose context of one order the model has, with a row for each."""

    places: np.ndarray
    from_lower: np.ndarray
    """How much of the context's weight reaches the token. Under 1 only below a share of 0."""
    shares: np.ndarray
    traits: np.ndarray
    contexts: np.ndarray
    """The number of its context in the next three."""
    weights: np.ndarray
    spent: np.ndarray
    """The part of the weight that reaches any word."""
    context_traits: np.ndarray
    drawn_contexts: np.ndarray
    drawn_shares: np.ndarray
    drawn_traits: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Of the tasks in their order, which is that of their contexts."""
        starts = np.cumsum([0, *(len(part.weights) for part in parts)])
        moved = (
            part._replace(contexts=part.contexts + n, drawn_contexts=part.drawn_contexts + n)
            for part, n in zip(parts, starts, strict=False)
        )
        whole = cls(*map(np.concatenate, zip(*moved, strict=True)))
        by_place = np.argsort(whole.places)
        return cls._make([*(column[by_place] for column in whole[:5]), *whole[5:]])


def gather_evidence(
    tree: Tree, model: Model, stream: np.ndarray, places: np.ndarray
) -> list[Evidence]:
    """For each order from 2, of the ids at these places, whose pivots the tree holds."""
    longer, evidence = _longer_counts(tree, model), []
    for contexts in _contexts_at(tree, stream, places):
        met = places[contexts != ROOT]
        distinct, numbers = np.unique(contexts[contexts != ROOT], return_inverse=True)
        tokens = _of_tokens(tree, model, longer, distinct[numbers], stream[met])
        evidence.append(
            Evidence._make([met, *tokens, numbers, *_of_contexts(tree, model, longer, distinct)])
        )
    return evidence


def fit_coefficients(unigrams: np.ndarray, evidence: list[Evidence]) -> np.ndarray:
    """A row for each order from 2. `unigrams` has the probability of the id at every place."""
    from scipy.optimize import minimize

    start = np.zeros(len(evidence) * (ROW_TRAITS + CONTEXT_TRAITS))
    options = {"maxiter": _MOST_STEPS, "maxcor": _MOST_STEPS}
    found = minimize(_cost, start, (unigrams, evidence), "L-BFGS-B", jac=True, options=options)
    return found.x.reshape(len(evidence), -1)


def _cost(
    flat: np.ndarray, unigrams: np.ndarray, evidence: list[Evidence]
) -> tuple[float, np.ndarray]:
    """In nats, with its gradient."""
    coefficients, found, steps = flat.reshape(len(evidence), -1), unigrams.astype(float), []
    for each, both in zip(evidence, coefficients, strict=True):
        of_rows, of_contexts = np.split(both, [ROW_TRAITS])
        shares = each.shares * np.exp(each.traits @ of_rows)
        drawn = each.drawn_shares * np.exp(each.drawn_traits @ of_rows)
        weights = each.weights * np.exp(each.context_traits @ of_contexts)
        totals = weights * each.spent + np.bincount(each.drawn_contexts, drawn, len(weights))
        passed, scale = weights[each.contexts] * each.from_lower, 1 / totals[each.contexts]
        lower = found[each.places]
        found[each.places] = own = (shares + passed * lower) * scale
        steps.append((shares, drawn, weights, passed, scale, lower, own))
    found += _TINY
    slopes, gradient = -1 / found, 2 * _PRIOR * coefficients
    for each, step, into in reversed(list(zip(evidence, steps, gradient, strict=True))):
        shares, drawn, weights, passed, scale, lower, own = step
        slope = slopes[each.places] * scale
        by_total = np.bincount(each.contexts, slope * own, len(weights))
        by_weight = np.bincount(each.contexts, slope * passed * lower, len(weights))
        into[:ROW_TRAITS] += (slope * shares) @ each.traits
        into[:ROW_TRAITS] -= (by_total[each.drawn_contexts] * drawn) @ each.drawn_traits
        into[ROW_TRAITS:] += (by_weight - by_total * weights * each.spent) @ each.context_traits
        slopes[each.places] = slope * passed
    return _PRIOR * flat @ flat - np.log(found).sum(), gradient.ravel()


def tuned(tree: Tree, model: Model, coefficients: np.ndarray) -> Model:
    return normalized(tree, _scaled(tree, model, _longer_counts(tree, model), coefficients))


@kernel
def _scaled(tree: Tree, model: Model, longer: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    probabilities = model.probabilities.copy()
    for order in range(len(coefficients)):
        of_rows, of_contexts = coefficients[order, :ROW_TRAITS], coefficients[order, ROW_TRAITS:]
        for context in range(tree.depths[order + 1], tree.depths[order + 2]):
            if not _size(tree, context):
                continue
            factor = _factor(_context_traits(tree, model, context), of_contexts)
            total = weight = model.backoffs[context] * factor
            for row in rows_in(tree, context):
                share, from_lower = _parts(tree, model, context, row)
                share *= _factor(_row_traits(tree, model, longer, context, row), of_rows)
                lower = weight * probabilities[np.uint32(tree.suffixes[row])]
                probabilities[row] = share + from_lower * lower
                total += share - (1 - from_lower) * lower
            for row in rows_in(tree, context):
                probabilities[row] /= total
    return probabilities


@inline
def _factor(traits: tuple[float, ...], coefficients: np.ndarray) -> float:
    total = 0.0
    for number in range(len(traits)):
        total += traits[number] * coefficients[number]
    return np.exp(np.float32(total))


@inline
def _size(tree: Tree, context: int) -> int:
    return tree.offsets[context + 1] - tree.offsets[context]


@inline
def _parts(tree: Tree, model: Model, context: int, row: int) -> tuple[float, float]:
    """Its share, and how much of what backing off would give it it has: all, if interpolated."""
    own = np.float64(model.probabilities[row])
    lower = model.backoffs[context] * np.float64(model.probabilities[np.uint32(tree.suffixes[row])])
    return max(own - lower, 0.0), own / lower if own < lower else 1.0


@inline
def _count(tree: Tree, model: Model, context: int, row: int) -> float:
    """In Kneser-Ney, the row's discounted count over the mean discount of its context."""
    share = _parts(tree, model, context, row)[0]
    return min(share * _size(tree, context) / model.backoffs[context], 1e4)


@inline
def _log(value: float, least: float) -> float:
    """Bounded, so that a row unlike any that validation met is not scaled without limit."""
    return np.float64(np.log(np.float32(max(value, least))))


@inline
def _row_traits(
    tree: Tree, model: Model, longer: np.ndarray, context: int, row: int
) -> tuple[float, ...]:
    count, suffix = _count(tree, model, context, row), np.uint32(tree.suffixes[row])
    log_count, was_once = _log(count, 0.02), 1 / (1 + 4 * count**4)
    lower = _log(model.probabilities[suffix], 1e-7) / 3
    return (
        log_count,
        was_once,
        max(log_count - 1.5, 0.0),
        lower,
        lower * was_once,
        _log(model.probabilities[np.uint32(tree.words[row])], 1e-7) / 3,
        _log(1 + longer[row, 0] / max(longer[row, 1], 1), 1),
        _log(1 + longer[suffix, 0] / max(longer[suffix, 1], 1), 1),
        _log(longer[suffix, 1], 1) / 3,
    )


@inline
def _context_traits(tree: Tree, model: Model, context: int) -> tuple[float, ...]:
    covered, parent, size = 0.0, tree.parents[context], _size(tree, context)
    for row in rows_in(tree, context):
        covered += model.probabilities[np.uint32(tree.suffixes[row])]
    weight = min(np.float64(model.backoffs[context]), 2.0)
    return (
        1.0,
        _log(size, 1),
        1 / size,
        _log(weight, 1e-4),
        weight,
        _log(covered, 1e-7) / 3,
        _log(1 - covered, 1e-2),
        _log(model.backoffs[parent], 1e-4),
        _log(_size(tree, parent) * (parent != ROOT), 1),
        _log(model.probabilities[tree.firsts[context]], 1e-7) / 3,
    )


@kernel
def _longer_counts(tree: Tree, model: Model) -> np.ndarray:
    """For each row, the sum of `_count` over the rows whose suffix it is, and their number."""
    sums = np.zeros((len(tree.words), 2), np.float32)
    for context in range(tree.depths[2], len(tree.parents)):
        for row in rows_in(tree, context):
            suffix = np.uint32(tree.suffixes[row])
            sums[suffix, 0] += _count(tree, model, context, row)
            sums[suffix, 1] += 1
    return sums


@kernel
def _contexts_at(tree: Tree, stream: np.ndarray, places: np.ndarray) -> np.ndarray:
    """By order and place. The root stands for a context that has no rows."""
    contexts = np.zeros((len(tree.depths) - 2, len(places)), np.int64)
    for number, place in enumerate(places):
        context = ROOT
        for back in range(1, len(contexts) + 1):
            context = longer_context(tree, context, back, stream[place - back])
            if context == ROOT or not _size(tree, context):
                break
            contexts[back - 1, number] = context
    return contexts


@kernel
def _of_tokens(
    tree: Tree, model: Model, longer: np.ndarray, contexts: np.ndarray, words: np.ndarray
) -> tuple[np.ndarray, ...]:
    from_lower, shares = np.ones(len(words)), np.zeros(len(words))
    traits = np.zeros((len(words), ROW_TRAITS))
    for at, context in enumerate(contexts):
        row = row_of(tree, context, words[at])
        if row >= 0:
            shares[at], from_lower[at] = _parts(tree, model, context, row)
            _store(_row_traits(tree, model, longer, context, row), traits[at])
    return from_lower, shares, traits


@kernel
def _of_contexts(
    tree: Tree, model: Model, longer: np.ndarray, contexts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Rows are drawn at even steps along their shares, each as often as it holds a step."""
    weights, spent = np.empty(len(contexts)), np.ones(len(contexts))
    traits, most = np.empty((len(contexts), CONTEXT_TRAITS)), _DRAWN_ROWS * len(contexts)
    numbers, shares, drawn = np.empty(most, np.int64), np.empty(most), np.empty((most, ROW_TRAITS))
    count = 0
    for number, context in enumerate(contexts):
        weights[number], total, reached = model.backoffs[context], 0.0, 0.5
        _store(_context_traits(tree, model, context), traits[number])
        for row in rows_in(tree, context):
            share, from_lower = _parts(tree, model, context, row)
            total += share
            spent[number] -= (1 - from_lower) * model.probabilities[tree.suffixes[row]]
        for row in rows_in(tree, context):
            share, step = _parts(tree, model, context, row)[0], total / _DRAWN_ROWS
            if share and _size(tree, context) > _DRAWN_ROWS:
                steps, reached = divmod(reached + share / step, 1.0)
                share = steps * step
            if share:
                numbers[count], shares[count] = number, share
                _store(_row_traits(tree, model, longer, context, row), drawn[count])
                count += 1
    return weights, spent, traits, numbers[:count], shares[:count], drawn[:count]


@inline
def _store(traits: tuple[float, ...], into: np.ndarray) -> None:
    for number in range(len(traits)):
        into[number] = traits[number]

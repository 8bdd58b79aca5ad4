"""The order in which pruning takes a model's rows away, for all sizes at once.

The price of a byte rises in steps. At each, what is left is fitted anew, and a row goes if the
cross-entropy that it saves is not worth its bytes. Its rank stands for the price at which it went.
"""

import numpy as np

from nnlm.arrays.compiled import inline, kernel
from nnlm.ngram.arpa import NUMBER_BYTES
from nnlm.ngram.fitting import Fit, Visits, improve, start_fit
from nnlm.ngram.tree import ROOT, Tree, rows_in, subtree

RANKS = 1 << 16
"""The highest is that of the unigrams, which always stay."""
_RANKS_PER_DOUBLING = 1 << 10
# Prices are in nats a token, for a byte.
_LOWEST_PRICE = 2.0**-60
# Divided by the rows of the whole model, this is a price at which about two thirds of them go.
# Finer steps, or a lower start, give models that are no better.
_FIRST_PRICE, _STEP = 2e-2, 4.0
# A row that was worth this many times the price is not looked at again yet.
_MARGIN = 2.0
_FIELD_BYTES = NUMBER_BYTES + 1


def rank_rows(
    tree: Tree,
    visits: Visits,
    passed: np.ndarray,
    unigrams: np.ndarray,
    sizes: np.ndarray,
    all_rows: int,
) -> np.ndarray:
    """`passed` is what each context of the whole model passes on, and `sizes` are `line_bytes`."""
    ranks, worths = np.full(len(sizes), RANKS - 1, np.uint16), np.zeros(len(sizes), np.float32)
    numbers, floor, price = np.arange(len(ranks), dtype=np.int32), 0.0, _FIRST_PRICE / all_rows
    while len(numbers) > len(unigrams):
        fit = start_fit(tree, visits, passed, unigrams)
        improve(tree, visits, fit)
        rows, contexts = _drop(tree, fit, sizes, worths, (floor, price), numbers, ranks)
        tree, passed = subtree(tree, rows, contexts), fit.passed.take(contexts).astype(np.float32)
        visits = Visits(visits.rows.take(rows), visits.contexts.take(contexts))
        numbers, sizes, worths = numbers.take(rows), sizes.take(rows), worths.take(rows)
        floor, price = price, price * _STEP
    return ranks


@kernel
def _drop(
    tree: Tree,
    fit: Fit,
    sizes: np.ndarray,
    worths: np.ndarray,
    prices: tuple[float, float],
    numbers: np.ndarray,
    ranks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Rank the rows that go, longest first, and return the rows and the contexts that stay."""
    (uses, exits, passed, flows, withheld, probabilities), (floor, price) = fit, prices
    row_stays, context_stays = np.zeros(len(uses), np.bool_), np.zeros(len(exits), np.bool_)
    row_stays[: tree.offsets[1]] = context_stays[ROOT] = True
    for context in range(len(exits) - 1, 0, -1):
        parent, left = tree.parents[context], tree.offsets[context + 1] - tree.offsets[context]
        room, before = exits[context] / passed[context], passed[context]
        for row in rows_in(tree, context):
            suffix = np.uint32(tree.suffixes[row])
            if not row_stays[row] and worths[row] < _MARGIN * price:
                shorter = probabilities[suffix]
                chances = max(flows[parent] - withheld[suffix], uses[suffix]) if parent else 1.0
                loss = _loss(uses[row], exits[context], room, shorter * chances, chances)
                worths[row] = worth = loss / (sizes[row] + _FIELD_BYTES * (left == 1))
                if not worth >= price:
                    ranks[numbers[row]] = _rank(worth if worth > floor else floor + worth / 8)
                    exits[context], room, left = (
                        exits[context] + uses[row],
                        room + shorter,
                        left - 1,
                    )
                    if parent != ROOT:
                        uses[suffix], withheld[suffix] = (
                            uses[suffix] + uses[row],
                            withheld[suffix] - before,
                        )
                        probabilities[suffix] = (shorter * chances + uses[row]) / (chances + before)
                    continue
            row_stays[row] = row_stays[suffix] = context_stays[context] = True
        passed[context] = exits[context] / room
    return _where(row_stays), _where(context_stays)


@inline
def _loss(uses: float, exits: float, room: float, other_uses: float, chances: float) -> float:
    """What a row saves, once its context's weight and its suffix have made up for its loss.

    `room` is what the suffixes of the context's rows leave. The last two are the suffix's own.
    """
    shorter = (uses + other_uses) / (chances + uses + exits)
    for _ in range(2):
        passed = (uses + exits) / (room + shorter)
        shorter = (uses + other_uses) / (chances + passed)
    own = _divergence(uses, passed * shorter) + _divergence(exits, passed * room)
    return max(own + _divergence(other_uses, shorter * chances), 0.0)


@inline
def _divergence(seen: float, expected: float) -> float:
    return seen * np.log(seen / expected + 1e-300) - seen + expected


@inline
def _rank(price: float) -> int:
    doublings = np.log2(np.float32(price / _LOWEST_PRICE)) if price > _LOWEST_PRICE else 0
    return min(int(doublings * _RANKS_PER_DOUBLING), RANKS - 2)


@inline
def _where(marks: np.ndarray) -> np.ndarray:
    places, count = np.empty(len(marks) + 1, np.int64), 0
    for place in range(len(marks)):
        places[np.uint64(count)] = place
        count += marks[place]
    return places[:count]


@kernel
def line_bytes(tree: Tree, word_bytes: np.ndarray) -> np.ndarray:
    """Of each row's line in the ARPA file, without its back-off weight."""
    sizes, starts = np.empty(len(tree.words), np.int32), np.empty(len(tree.parents), np.int32)
    for context in range(len(starts)):
        longer = starts[tree.parents[context]] + word_bytes[tree.firsts[context]] + 1
        starts[context] = longer if context != ROOT else _FIELD_BYTES
        for row in rows_in(tree, context):
            sizes[row] = starts[context] + word_bytes[np.uint32(tree.words[row])] + 1
    return sizes


@kernel
def context_ranks(tree: Tree, ranks: np.ndarray) -> np.ndarray:
    """The highest of each context's rows, or -1. It first lifts each suffix to its row's rank."""
    highest = np.full(len(tree.parents), -1, np.int32)
    for context in range(len(highest) - 1, -1, -1):
        for row in rows_in(tree, context):
            suffix = np.uint32(tree.suffixes[row])
            ranks[suffix], highest[context] = (
                max(ranks[suffix], ranks[row]),
                max(highest[context], ranks[row]),
            )
    return highest


def bytes_by_rank(rows: np.ndarray, contexts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From the ranks of both. A context that has rows takes the bytes of its back-off weight."""
    weights = np.bincount(contexts[1:] + 1, minlength=RANKS + 1)[1:]
    return np.bincount(rows, sizes, RANKS).astype(np.int64) + weights * _FIELD_BYTES

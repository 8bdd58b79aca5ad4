"""Slow, plain versions of what the product computes, and seeded text to try them on."""

import random
from collections import Counter, defaultdict
from fractions import Fraction

SPECIALS = ["<unk>", "<s>", "</s>"]


def zipf_sentences(seed, sentences=300, words=60, longest=12):
    draw = random.Random(seed)
    names = [f"{chr(0x4E00 + rank * 7 % 50)}{'w' * (rank % 19)}{rank}" for rank in range(words)]
    weights = [1 / (rank + 1) for rank in range(words)]
    return [draw.choices(names, weights, k=draw.randint(1, longest)) for _ in range(sentences)]


def as_text(sentences):
    return "".join(" ".join(sentence) + "\n" for sentence in sentences)


def vocabulary(sentences, min_count=1, max_size=None):
    """The tokens in the order of their ids."""
    counts = Counter(word for sentence in sentences for word in sentence if word != "<unk>")
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return SPECIALS + [word for word in ranked if counts[word] >= min_count][:max_size]


def as_ids(sentences, tokens):
    ids = {token: number for number, token in enumerate(tokens)}
    return [[ids.get(word, 0) for word in sentence] for sentence in sentences]


def ngram_counts(sentences, highest):
    counts = Counter()
    for sentence in sentences:
        marked = [1, *sentence, 2]
        for order in range(1, highest + 1):
            counts.update(tuple(marked[at : at + order]) for at in range(len(marked) - order + 1))
    return counts


def cooccurrences(sentences, window, harmonic):
    cells = Counter()
    for sentence in sentences:
        words = [word for word in sentence if word > 2]
        for at, centre in enumerate(words):
            for other in range(max(at - window, 0), min(at + window + 1, len(words))):
                if other != at:
                    cells[centre, words[other]] += Fraction(1, abs(at - other)) if harmonic else 1
    return {cell: float(weight) for cell, weight in cells.items()}


class AddK:
    """Maximum likelihood for k = 0, with every word equally likely after an unseen context."""

    def __init__(self, sentences, size, order, k):
        self.predictable, self.order, self.k = size - 1, order, k
        self.after = defaultdict(Counter)
        for sentence in sentences:
            marked = [1, *sentence, 2]
            for at in range(1, len(marked)):
                self.after[last(marked[:at], order - 1)][marked[at]] += 1

    def probability(self, history, word):
        seen = self.after[last(history, self.order - 1)]
        total = seen.total() + self.k * self.predictable
        return (seen[word] + self.k) / total if total else 1 / self.predictable


class KneserNey:
    """Interpolated and modified, after Chen and Goodman. A pruned n-gram gives up all its count."""

    def __init__(self, sentences, size, order, prune=()):
        self.predictable, self.order = size - 1, order
        counts = ngram_counts(sentences, order)
        del counts[1,]
        left_words = Counter(ngram[1:] for ngram in counts)
        self.after = defaultdict(dict)
        by_order = defaultdict(Counter)
        for ngram, count in counts.items():
            adjusted = count if len(ngram) == order or ngram[0] == 1 else left_words[ngram]
            threshold = prune[min(len(ngram), len(prune)) - 1] if prune else 0
            self.after[ngram[:-1]][ngram[-1]] = (adjusted, count > threshold)
            by_order[len(ngram)][adjusted] += 1
        self.discounts = {n: self._discounts(by_order[n]) for n in range(1, order + 1)}

    @staticmethod
    def _discounts(n):
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            discounts = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(discounts) > 0:
                return discounts
        return [0.5, 1.0, 1.5]

    def probability(self, history, word):
        context = last(history, self.order - 1)
        lower = self.probability(context[1:], word) if context else 1 / self.predictable
        seen, discounts = self.after[context], self.discounts[len(context) + 1]
        total = sum(count for count, _ in seen.values())
        if not total:
            return lower
        own = {w: count - discounts[min(count, 3) - 1] for w, (count, kept) in seen.items() if kept}
        return (own.get(word, 0) + (total - sum(own.values())) * lower) / total


def last(items, count):
    return tuple(items[max(len(items) - count, 0) :])

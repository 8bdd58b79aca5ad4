"""Slow, plain versions of what the product computes, and seeded text to try them on."""

import math
import random
from collections import Counter, defaultdict
from fractions import Fraction

MARKUP = ["<script>document.title='hacked'</script>", '"><img/src=x/onerror=alert(1)>', "{{7*7}}"]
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


class WittenBell:
    """Interpolated. A pruned n-gram gives up all its count."""

    def __init__(self, sentences, size, order, prune=()):
        self.predictable, self.order, self.prune = size - 1, order, prune or [0]
        self.after = defaultdict(Counter)
        for ngram, count in ngram_counts(sentences, order).items():
            if ngram != (1,):
                self.after[ngram[:-1]][ngram[-1]] = count

    def probability(self, history, word):
        context = last(history, self.order - 1)
        lower = self.probability(context[1:], word) if context else 1 / self.predictable
        seen, threshold = self.after[context], self.prune[min(len(context), len(self.prune) - 1)]
        own, total = {w: c for w, c in seen.items() if c > threshold}, seen.total() + len(seen)
        return (own.get(word, 0) + (total - sum(own.values())) * lower) / total if seen else lower


def read_arpa(file):
    """The log10 probability of each n-gram, and its back-off weight or None."""
    with open(str(file), encoding="utf-8") as lines:
        fields = [line.rstrip("\n").split("\t") for line in lines if "\t" in line]
    return {
        tuple(words.split(" ")): (float(log_prob), float(rest[0]) if rest else None)
        for log_prob, words, *rest in fields
    }


def arpa_text(entries):
    orders = range(1, max(map(len, entries)) + 1)
    lines = ["\\data\\", *(f"ngram {n}={sum(len(g) == n for g in entries)}" for n in orders)]
    for order in orders:
        lines += ["", f"\\{order}-grams:"]
        lines += [
            f"{log_prob}\t{' '.join(ngram)}" + f"\t{backoff}" * (backoff is not None)
            for ngram, (log_prob, backoff) in entries.items()
            if len(ngram) == order
        ]
    return "\n".join([*lines, "", "\\end\\", ""])


def arpa_probability(entries, ngram):
    """0 for a word that the model lacks."""
    if ngram in entries:
        return 10 ** entries[ngram][0]
    backoff = entries.get(ngram[:-1], (0, 0))[1] or 0
    return 10**backoff * arpa_probability(entries, ngram[1:]) if len(ngram) > 1 else 0


def random_arpa(seed, words, order):
    """Normalised, with missing suffixes and with back-off weights on both sides of 1."""
    draw, predicted = random.Random(seed), [*words, "</s>"]
    entries, contexts = {("<s>",): (-99, None)}, [()]
    for _ in range(order):
        for context in contexts:
            seen = draw.sample(predicted, draw.randint(0, 4)) if context else predicted
            weights = [draw.random() + 0.05 for _ in seen]
            mass = draw.uniform(0.05, 0.9) if context else 1
            if context and seen:
                room = 1 - sum(arpa_probability(entries, (*context[1:], word)) for word in seen)
                entries[context] = (entries[context][0], math.log10((1 - mass) / room))
            for word, weight in zip(seen, weights, strict=True):
                entries[*context, word] = (math.log10(mass * weight / sum(weights)), None)
        longer = len(contexts[0]) + 1
        contexts = [ngram for ngram in entries if len(ngram) == longer and ngram[-1] != "</s>"]
    return entries


def last(items, count):
    return tuple(items[max(len(items) - count, 0) :])

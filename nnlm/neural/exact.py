"""Exact, normalised probabilities from a network whose weights no longer change.

Shapes: S sequences, C context, L targets in a sequence.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from nnlm.ids.special import BOS, UNK
from nnlm.neural.network import Network
from nnlm.neural.softmax import log_normalisers

# What the layers work on stays in a CPU's cache.
SEQUENCES_AT_ONCE = {"cpu": 16, "cuda": 256}


class Unknown(NamedTuple):
    """The words whose ids follow the vocabulary's."""

    ends: Tensor
    spelling: Tensor
    """The log probability that an `<unk>` is each of them."""


class Softmax(NamedTuple):
    words: Tensor
    rows: Tensor
    bias: Tensor


class ExactModel:
    @torch.no_grad()
    def __init__(self, network: Network) -> None:
        self.network, self._size = network, network.shape.vocab_size
        bias = network.bias.weight[:, 0].clone()
        bias[BOS] = -torch.inf
        bands = network.bands
        self._band_of = bands.of_word.long() if bands else torch.zeros_like(bias, dtype=torch.long)
        members = [(self._band_of == n).nonzero()[:, 0] for n in range(network.shape.bands + 1)]
        head, *self._bands = (Softmax(w, network.output_table.rows(w), bias[w]) for w in members)
        if bands:
            rows = torch.cat([head.rows, bands.entries.weight])
            head = Softmax(head.words, rows, torch.cat([head.bias, bands.entries.bias]))
        self._head = head

    @torch.no_grad()
    def log_probs(self, ids: Tensor, wanted: Tensor, unknown: Unknown | None = None) -> Tensor:
        """Of the targets where `wanted` [S, L] is true. An unknown word's is less its spelling."""
        network, step = self.network, SEQUENCES_AT_ONCE[ids.device.type]
        parts = [
            [part[keep.flatten()] for part in network.read(some, unknown and unknown.ends)[:4]]
            for some, keep in zip(ids.split(step), wanted.split(step), strict=True)
        ]
        queries, rows, share, cached = map(torch.cat, zip(*parts, strict=True))
        targets = ids[:, network.shape.context :][wanted]
        known, cached = network.known(targets), cached.log()
        if unknown:
            new = targets != known
            rows[new] = network.output_table.rows(known[new])
            cached[new] -= unknown.spelling[targets[new] - self._size]
        scores = (queries * rows).sum(1) + network.bias.weight[known, 0]
        scores -= log_normalisers(queries, *self._head[1:])
        bands, entry = self._band_of[known], len(self._head.words) - 1
        for number in bands[bands > 0].unique().tolist():
            members = (bands == number).nonzero()[:, 0]
            own, band = queries[members], self._bands[number - 1]
            entered = own @ self._head.rows[entry + number] + self._head.bias[entry + number]
            scores[members] += entered - log_normalisers(own, *band[1:])
        return torch.logaddexp(scores + share.log(), cached)

    @torch.no_grad()
    def next_log_probs(self, window: Tensor, unknown: Unknown | None = None) -> Tensor:
        """Of every id after `window` [C]. `<unk>` stands for all unknown words."""
        ids = torch.cat([window, window.new_tensor([UNK])])[None]
        reading = self.network.read(ids, unknown and unknown.ends)
        head, *bands = (
            torch.addmv(part.bias, part.rows, reading.queries[0]).double().log_softmax(0)
            for part in (self._head, *self._bands)
        )
        log_probs, words = head.new_empty(self._size), self._head.words
        log_probs[words] = head[: len(words)]
        for band, entered, within in zip(self._bands, head[len(words) :], bands, strict=True):
            log_probs[band.words] = entered + within
        if not reading.cached_instead:
            return log_probs
        # Only words in the window can come from a cache, so each is tried as the target.
        seen = window[window != BOS].unique()
        trials = torch.cat([window.expand(len(seen), -1), seen[:, None]], 1)
        probs = log_probs.exp() * reading.softmax_share
        cached = reading.cached_instead(trials).double()
        return probs.index_add_(0, self.network.known(seen), cached).log()

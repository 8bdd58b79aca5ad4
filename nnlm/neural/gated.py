"""The default network: the last words and two fading sums of more, through gated layers, to tied
output rows. The last layer also shares out the probability between the softmax and the caches.

Shapes: S sequences, C context, L targets in a sequence.
"""

from collections.abc import Callable
from itertools import accumulate, cycle, islice

import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nnlm.ids.ends import word_ends
from nnlm.neural.caches import CACHES, find_repeats
from nnlm.neural.dropout import Dropout
from nnlm.neural.network import Network, Reading, passage_depths
from nnlm.neural.pointer import POINTER_REACH, log_fit
from nnlm.neural.shape import Shape
from nnlm.neural.slots import BAG_DECAYS, read_slots
from nnlm.neural.table import PairTable, SpeltTable, Table

RECENT_WORDS = 3
BAG_REACH = 32
# A word more frequent than this counts less, by the root of the excess, in bags and in the cache.
BAG_FREQUENCY, CACHE_FREQUENCY = 1e-3, 1e-4
# Each layer after the second also reads the state so many places before its own.
LOOK_BACKS = (1, 2, 4)
PAIR_GAIN = 0.7
# Rounding must not run away in the first steps, when logits can be wild.
MOST_FIT = 20


def slots_read(shape: Shape) -> int:
    """By the first layer."""
    return RECENT_WORDS + len(BAG_DECAYS) - 2 * shape.narrow


class GatedNetwork(Network):
    rarity: Tensor
    """Per word, 1 / sqrt(frequency)."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__(shape)
        width, hidden = shape.embedding_dim, shape.hidden_dim
        rows = torch.randn(shape.vocab_size, width) * 0.02
        self.words = SpeltTable(rows, shape.character_rows) if shape.character_rows else Table(rows)
        pair_rows = shape.pair_rows
        self.pairs = PairTable(pair_rows, width, shape.vocab_size) if pair_rows else None
        self.reach = min(BAG_REACH, shape.context)
        self.recent = RECENT_WORDS - shape.narrow
        self.first = nn.Linear(slots_read(shape) * width, 2 * hidden)
        self.first_query = nn.Linear(hidden, width)
        self.second = nn.Linear(width, 2 * hidden)
        self.second_query = nn.Linear(hidden, width)
        wanted = [*islice(cycle(LOOK_BACKS), shape.layers - 2)]
        fits = [total <= shape.context - self.reach for total in accumulate(wanted)]
        backs = [back * fit for back, fit in zip(wanted, fits, strict=True)]
        self.deeper = nn.ModuleList(DeeperLayer(shape, back, dropout) for back in backs)
        self.earlier = sum(backs)
        """How many states before the first target's the deeper layers need."""
        caches = CACHES + shape.pointer
        self.votes = nn.Linear(hidden, 1 + caches)
        self.evidence = nn.Linear(caches, 1 + caches, bias=False)
        self.pointer = nn.Linear(width, width, bias=False) if shape.pointer else None
        self._near = slice(max(0, shape.context - POINTER_REACH), None)
        self.dropout = Dropout(dropout)
        self.register_buffer("rarity", torch.ones(shape.vocab_size))
        nn.init.zeros_(self.evidence.weight)
        nn.init.constant_(self.votes.bias[:1], 2.0)
        if self.pointer:
            nn.init.zeros_(self.pointer.weight)

    def adapt(self, tokens: pa.Array, counts: Tensor) -> None:
        super().adapt(tokens, counts)
        self.rarity.copy_(((counts + 1).sum() / (counts + 1)).sqrt())
        if isinstance(self.words, SpeltTable):
            self.words.ends.copy_(self.words.places_of(torch.from_numpy(word_ends(tokens))))
        if self.pairs:
            self.pairs.adapt(tokens)

    def read(self, ids: Tensor, unknown: Tensor | None = None) -> Reading:
        context, depths = self.shape.context, passage_depths(ids)
        known = ids if unknown is None else self.known(ids)
        rarity = self.rarity.take(known)
        if unknown is not None:
            rarity = rarity.where(ids < len(self.rarity), self.rarity.max())
        start = context - self.earlier - self.reach
        rows = self._rows(ids[:, start:], unknown, self.words)
        states, hidden = self._states(rows, *(t[:, start:] for t in (known, rarity, depths)))
        queries, target_rows = states.flatten(0, 1), rows[:, context - start :].flatten(0, 1)

        salience = (rarity * CACHE_FREQUENCY**0.5).clamp(max=1)
        support, probs = self._repeats(ids, depths, salience)
        evidence = (support + 0.01).log()
        votes = (self.votes(hidden.flatten(0, 1)) + self.evidence(evidence)).float()
        if self.pointer:
            pointing, near = self.pointer(states), ids[:, self._near]
            window = self._rows(near, unknown, self.words.look_up)
            fit = log_fit(pointing, window, near, salience[:, self._near])
            fit = fit - (support[:, 0] + 1e-9).log()
            fit = fit.where(support[:, 0] > 0, 0)
            votes = votes + F.pad(fit[:, None].clamp(max=MOST_FIT), (1, CACHES))
        shares = votes.masked_fill(F.pad(support == 0, (1, 0)), -torch.inf).softmax(1)

        def cached(probs: Tensor, rows: Tensor) -> Tensor:
            if self.pointer:
                gain = ((pointing.flatten(0, 1) * rows).sum(1) - fit).clamp(max=MOST_FIT)
                probs = (probs * F.pad(gain[:, None], (0, CACHES)).exp()).clamp(max=1)
            return (shares[:, 1:] * probs).sum(1)

        def cached_instead(others: Tensor) -> Tensor:
            times = len(others), 1
            _, probs = self._repeats(others, depths.repeat(times), salience.repeat(times))
            return cached(probs, self._rows(others[:, -1], unknown, self.words))

        own = cached(probs, target_rows.detach())
        return Reading(queries, target_rows, shares[:, 0], own, cached_instead)

    def _repeats(self, ids: Tensor, depths: Tensor, salience: Tensor) -> tuple[Tensor, Tensor]:
        """As `find_repeats`, with the pointer's cache before the others."""
        context = self.shape.context
        support, probs = find_repeats(ids, depths, salience, context)
        if not self.pointer:
            return support, probs
        ids, depths, salience = (t[:, self._near].contiguous() for t in (ids, depths, salience))
        own_support, own_probs = find_repeats(ids, depths, salience, context - self._near.start)
        return torch.cat([own_support[:, :1], support], 1), torch.cat([own_probs[:, :1], probs], 1)

    def _states(
        self, rows: Tensor, ids: Tensor, rarity: Tensor, depths: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For each target, its query and the last hidden values."""
        width = self.shape.embedding_dim
        salience = (rarity * BAG_FREQUENCY**0.5).clamp(max=1)
        slots = self.dropout(read_slots(rows, salience, depths, self.recent, self.reach))
        read, slow_bag = slots.split([slots.shape[2] - width, width], 2)
        hidden = self.dropout(F.glu(self.first(read if self.shape.narrow else slots)))
        # The slow bag goes straight to the output, which teaches the rows their topics.
        states = self.first_query(hidden) + slow_bag
        if self.pairs:
            states = states.add(self.pairs.before(ids[:, self.reach - 2 :]), alpha=PAIR_GAIN)
        hidden = self.dropout(F.glu(self.second(F.layer_norm(states, (width,)))))
        states = states + self.second_query(hidden)
        for layer in self.deeper:
            states, hidden = layer(states, depths)
        return states, hidden

    def _rows(self, ids: Tensor, unknown: Tensor | None, look_up: Callable) -> Tensor:
        known = ids if unknown is None else self.known(ids)
        rows = look_up(known)
        if unknown is not None and isinstance(self.words, SpeltTable):
            ends = unknown[ids[ids != known] - self.shape.vocab_size]
            rows[ids != known] = self.words.spell(self.words.places_of(ends))
        return rows


class DeeperLayer(nn.Module):
    def __init__(self, shape: Shape, back: int, dropout: float) -> None:
        super().__init__()
        self.back, width = back, shape.embedding_dim
        self.inner = nn.Linear(2 * width, 2 * shape.hidden_dim)
        self.outer = nn.Linear(shape.hidden_dim, width)
        self.dropout = Dropout(dropout)
        self.outer.weight.data *= shape.layers**-0.5

    def forward(self, states: Tensor, depths: Tensor) -> tuple[Tensor, Tensor]:
        """The new states, which lack the first `back`, and the hidden values."""
        length = states.shape[1] - self.back
        normed = F.layer_norm(states, states.shape[2:]).to(states.dtype)
        earlier = normed[:, :length] * (depths[:, -length:, None] >= self.back)
        hidden = self.dropout(F.glu(self.inner(torch.cat([normed[:, -length:], earlier], 2))))
        return states[:, -length:] + self.outer(hidden), hidden

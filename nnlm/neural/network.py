"""The model family. A network reads the window before each target and forms a query, whose dot
product with a word's output row, plus that word's bias, is the word's logit.

Shapes: S sequences, C context, L targets in a sequence, B = S * L, R places that a sequence reads.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nnlm.ids.special import BOS
from nnlm.neural.caches import CACHES, find_repeats
from nnlm.neural.plan import Shape
from nnlm.neural.softmax import Candidates, log_normalisers, sampled_log_probs
from nnlm.neural.table import Table

RECENT_WORDS = 3
BAG_REACH = 32
BAG_DECAYS = (0.7, 0.95)
SLOT_GAIN = 3.0  # Rows are short, so the slots are amplified.
# A word more frequent than this counts less, by the root of the excess, in bags and in the cache.
BAG_FREQUENCY, CACHE_FREQUENCY = 1e-3, 1e-4
MASK_OFFSETS = 1 << 20


class Reading(NamedTuple):
    queries: Tensor
    """[B, width]"""
    target_rows: Tensor
    """[B, width], the output rows of the targets."""
    softmax_share: Tensor | None = None
    """[B], what the caches leave to the softmax, in a network that has them."""
    cached: Tensor | None = None
    """[B], the probability that the caches give the target, times their shares."""

    def blend(self, log_probs: Tensor) -> Tensor:
        if self.softmax_share is None or self.cached is None:
            return log_probs
        return torch.addcmul(self.cached, self.softmax_share, log_probs.exp()).log()


class Dropout(nn.Dropout):
    """A CPU draws a mask more slowly than it runs a layer, so there each is cut from a long one."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        if values.is_cuda:
            return super().forward(values)
        start = int(torch.randint(MASK_OFFSETS, ()))
        masks = _long_mask(values.numel() + MASK_OFFSETS, self.p, values.dtype)
        return values * masks[start : start + values.numel()].view_as(values)


@lru_cache(maxsize=8)
def _long_mask(size: int, share: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(size))
    return ((draws >= share) / (1 - share)).to(dtype)


class Network(nn.Module):
    def __init__(self, shape: Shape, spread: float) -> None:
        super().__init__()
        self.shape = shape
        self.words = Table(torch.randn(shape.vocab_size, shape.embedding_dim) * spread)
        self.bias = Table(torch.zeros(shape.vocab_size, 1))

    @property
    def output_table(self) -> Table:
        return self.words

    def tables(self) -> dict[str, Table]:
        return {name: module for name, module in self.named_modules() if isinstance(module, Table)}

    def read(self, ids: Tensor) -> Reading:
        """`ids` is [S, C + L]."""
        raise NotImplementedError

    def adapt(self, counts: Tensor) -> None:
        """Start from what the words' frequencies tell."""
        self.bias.weight[:, 0] = (counts + 1).log() - (counts + 1).log().mean()

    def forward(self, ids: Tensor, candidates: Candidates) -> Tensor:
        """[S, L], estimates of the log probabilities, for training."""
        reading, targets = self.read(ids), ids[:, self.shape.context :].flatten()
        scores = (reading.queries * reading.target_rows).sum(1) + self.bias(targets)[:, 0]
        negatives, bias = self.output_table(candidates.ids), self.bias(candidates.ids)[:, 0]
        log_probs = sampled_log_probs(reading.queries, targets, scores, candidates, negatives, bias)
        return reading.blend(log_probs).view(len(ids), -1)

    @torch.no_grad()
    def log_probs(self, ids: Tensor, wanted: Tensor) -> Tensor:
        """The exact log probabilities of the targets where `wanted` [S, L] is true."""
        keep, bias = wanted.flatten(), self.bias.weight[:, 0]
        reading = Reading._make(part if part is None else part[keep] for part in self.read(ids))
        scores = (reading.queries * reading.target_rows).sum(1)
        scores += bias[ids[:, self.shape.context :][wanted]]
        normalisers = log_normalisers(reading.queries, self.output_table.weight, bias)
        return reading.blend(scores - normalisers)


class ClassicNetwork(Network):
    """Bengio et al. 2003, equation 1; with ReLU in place of tanh, the classroom form."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        classroom = shape.preset == "tutorial"
        super().__init__(shape, spread=1.0 if classroom else 0.1)
        inputs = shape.context * shape.embedding_dim
        activation = nn.ReLU() if classroom else nn.Tanh()
        self.hidden = nn.Sequential(nn.Linear(inputs, shape.hidden_dim), activation)
        self.dropout = Dropout(dropout)
        width = shape.hidden_dim + inputs * shape.direct
        self.outputs = Table((torch.rand(shape.vocab_size, width) * 2 - 1) * width**-0.5)

    @property
    def output_table(self) -> Table:
        return self.outputs

    def read(self, ids: Tensor) -> Reading:
        context = self.shape.context
        distances = torch.arange(context, 0, -1, device=ids.device)
        known = distances <= passage_depths(ids)[:, context:, None]
        windows = ids.unfold(1, context, 1)[:, :-1].where(known, BOS)
        inputs = self.dropout(self.words(windows).flatten(2).flatten(0, 1))
        queries = self.dropout(self.hidden(inputs))
        if self.shape.direct:
            queries = torch.cat([queries, inputs], 1)
        return Reading(queries, self.outputs(ids[:, context:].flatten()))


class DefaultNetwork(Network):
    """The last words and two fading sums of more, through two gated layers, to tied output rows.

    The last layer also shares out the probability between the softmax and the caches.
    """

    rarity: Tensor
    """Per word, 1 / sqrt(frequency)."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__(shape, spread=0.02)
        self.reach = min(BAG_REACH, shape.context)
        width, hidden = shape.embedding_dim, shape.hidden_dim
        self.first = nn.Linear((RECENT_WORDS + len(BAG_DECAYS)) * width, 2 * hidden)
        self.first_query = nn.Linear(hidden, width)
        self.second = nn.Linear(width, 2 * hidden)
        self.second_query = nn.Linear(hidden, width)
        self.votes = nn.Linear(hidden, 1 + CACHES)
        self.evidence = nn.Linear(CACHES, 1 + CACHES, bias=False)
        self.dropout = Dropout(dropout)
        self.register_buffer("rarity", torch.ones(shape.vocab_size))
        nn.init.zeros_(self.evidence.weight)
        nn.init.constant_(self.votes.bias[:1], 2.0)

    def adapt(self, counts: Tensor) -> None:
        super().adapt(counts)
        self.rarity.copy_(((counts + 1).sum() / (counts + 1)).sqrt())

    def read(self, ids: Tensor) -> Reading:
        context, width, depths = self.shape.context, self.shape.embedding_dim, passage_depths(ids)
        near = ids[:, context - self.reach :]
        rows = self.words(near)
        slots = self.dropout(self._slots(near, rows, depths[:, context:]))
        hidden = self.dropout(F.glu(self.first(slots)))
        # The slow bag also goes straight to the output, which teaches the rows their topics.
        queries = self.first_query(hidden) + slots[:, -width:]
        hidden = self.dropout(F.glu(self.second(F.layer_norm(queries, (width,)))))
        queries = queries + self.second_query(hidden)
        target_rows = rows[:, self.reach :].flatten(0, 1)
        return Reading(queries, target_rows, *self._consult_caches(ids, depths, hidden))

    def _consult_caches(self, ids: Tensor, depths: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        salience = self._salience(ids, CACHE_FREQUENCY)
        support, probs = find_repeats(ids, depths, salience, self.shape.context)
        votes = (self.votes(hidden) + self.evidence((support + 0.01).log())).float()
        shares = votes.masked_fill(F.pad(support == 0, (1, 0)), -torch.inf).softmax(1)
        return shares[:, 0], (shares[:, 1:] * probs).sum(1)

    def _salience(self, ids: Tensor, frequency: float) -> Tensor:
        return (self.rarity.take(ids) * frequency**0.5).clamp(max=1)

    def _slots(self, near: Tensor, rows: Tensor, depths: Tensor) -> Tensor:
        """[B, slots * width]: the last words and the bags side by side, from one product."""
        distances, pattern = _slot_pattern(self.reach, depths.shape[1], rows.dtype, rows.device)
        known = (distances <= depths[:, :, None] + 1).to(rows.dtype)
        weights = pattern * known[:, :, None]
        salience = self._salience(near, BAG_FREQUENCY).to(rows.dtype)
        weights[:, :, RECENT_WORDS:] *= salience[:, None, None]
        return (weights.flatten(1, 2) @ rows).view(depths.numel(), -1)


@cache
def _slot_pattern(
    reach: int, length: int, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """How far each place is before each target, [L, R], and its part in each slot [L, slots, R]."""
    places = torch.arange(reach + length, device=device)
    distances = places[reach:, None] - places
    recent = [distances == n + 1 for n in range(RECENT_WORDS)]
    bags = [decay ** (distances - 1) * (1 - decay**2) ** 0.5 for decay in BAG_DECAYS]
    inside = (distances > 0) & (distances <= reach)
    pattern = torch.stack([*recent, *bags], 1).where(inside[:, None], 0)
    return distances, (SLOT_GAIN * pattern).to(dtype)


def passage_depths(ids: Tensor) -> Tensor:
    """For each place, how many places before it come after the last `<s>`."""
    places = torch.arange(ids.shape[1], device=ids.device)
    openings = torch.where(ids == BOS, places + 1, 0).cummax(1).values
    return places - openings


def build_network(shape: Shape, dropout: float = 0.0) -> Network:
    return (DefaultNetwork if shape.preset == "default" else ClassicNetwork)(shape, dropout)

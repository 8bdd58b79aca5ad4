"""A softmax factored by frequency (Grave et al. 2017), so that an exact score needs few rows.

The head has the commonest words and an entry for each band of rarer ones. A rare word's
probability is its band's in the head, times its own within the band.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nnlm.ids.special import BOS
from nnlm.neural.shape import Shape
from nnlm.neural.softmax import Candidates, sampled_log_probs

# oneDNN makes a kernel for each size of matrix that it meets.
_ROUND_ROWS = 64

Drawn = tuple[Candidates, Tensor, Tensor]
"""With their rows and biases."""


class Bands(nn.Module):
    of_word: Tensor
    """0 for the head. It follows the counts, since ids may follow the user's list."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.entries = nn.Linear(shape.embedding_dim, shape.bands)
        self.register_buffer("of_word", torch.zeros(shape.vocab_size, dtype=torch.uint8))
        nn.init.normal_(self.entries.weight, std=0.02)

    @torch.no_grad()
    def adapt(self, counts: Tensor, bias: Tensor) -> None:
        """Each band is as large as all before it."""
        bands, keys = self.entries.out_features, counts.index_fill(0, torch.tensor(BOS), math.inf)
        ranks = keys.argsort(descending=True, stable=True).argsort()
        self.of_word.copy_((bands + ((ranks + 1) / len(ranks)).log2().ceil()).clamp(min=0))
        masses = bias.new_zeros(bands + 1).index_add_(0, self.of_word.long(), bias.exp())
        self.entries.bias.copy_(masses[1:].log())

    def forward(
        self, queries: Tensor, targets: Tensor, scores: Tensor, head: Drawn, tail: Drawn
    ) -> Tensor:
        """As `sampled_log_probs`, with candidates from the head and from all the bands."""
        bands = self.of_word[targets].long()
        rare = torch.arange(len(targets), device=targets.device)
        if targets.is_cpu:  # Elsewhere, counting them would stop the device.
            count = math.ceil((int(bands.count_nonzero()) + 1) / _ROUND_ROWS) * _ROUND_ROWS
            rare = (bands == 0).argsort(stable=True)[:count]
        numbers = torch.arange(self.entries.out_features + 1, device=targets.device)
        barred = torch.where(self.of_word[tail[0].ids] == numbers[:, None], 0, -torch.inf)
        barred[0] = -torch.inf
        within = sampled_log_probs(
            queries.index_select(0, rare),
            targets[rare],
            scores.index_select(0, rare),
            *tail,
            barred.to(queries.dtype).index_select(0, bands[rare]),
        )
        return self._in_head(queries, targets, scores, bands, head).index_add(0, rare, within)

    def _in_head(
        self, queries: Tensor, targets: Tensor, scores: Tensor, bands: Tensor, head: Drawn
    ) -> Tensor:
        """The entries count as words after the last, which are always among the candidates."""
        (ids, log_chances), rows, bias = head
        size, entries = len(self.of_word), self.entries
        more = torch.arange(size, size + entries.out_features, device=ids.device)
        entered = entries(queries).gather(1, (bands[:, None] - 1).clamp(min=0))[:, 0]
        return sampled_log_probs(
            queries,
            targets.where(bands == 0, size - 1 + bands),
            scores.where(bands == 0, entered),
            Candidates(torch.cat([ids, more]), F.pad(log_chances, (0, len(more)))),
            torch.cat([rows, entries.weight.to(rows.dtype)]),
            torch.cat([bias, entries.bias.to(bias.dtype)]),
        )

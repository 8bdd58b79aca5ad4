"""Bengio et al. 2003, equation 1; with ReLU in place of tanh, the classroom form."""

import torch
from torch import Tensor, nn

from nnlm.ids.special import BOS
from nnlm.neural.dropout import Dropout
from nnlm.neural.network import Network, Reading, passage_depths
from nnlm.neural.shape import Shape
from nnlm.neural.table import Table


class ClassicNetwork(Network):
    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__(shape)
        classroom = shape.preset == "tutorial"
        spread = 1.0 if classroom else 0.1
        self.words = Table(torch.randn(shape.vocab_size, shape.embedding_dim) * spread)
        inputs = shape.context * shape.embedding_dim
        activation = nn.ReLU() if classroom else nn.Tanh()
        self.hidden = nn.Sequential(nn.Linear(inputs, shape.hidden_dim), activation)
        self.dropout = Dropout(dropout)
        width = shape.hidden_dim + inputs * shape.direct
        self.outputs = Table((torch.rand(shape.vocab_size, width) * 2 - 1) * width**-0.5)

    @property
    def output_table(self) -> Table:
        return self.outputs

    def read(self, ids: Tensor, unknown: Tensor | None = None) -> Reading:
        context = self.shape.context
        distances = torch.arange(context, 0, -1, device=ids.device)
        known = distances <= passage_depths(ids)[:, context:, None]
        windows = ids.unfold(1, context, 1)[:, :-1].where(known, BOS)
        inputs = self.dropout(self.words(windows).flatten(2).flatten(0, 1))
        queries = self.dropout(self.hidden(inputs))
        if self.shape.direct:
            queries = torch.cat([queries, inputs], 1)
        nothing = torch.zeros(len(queries), device=ids.device)
        return Reading(queries, self.outputs(ids[:, context:].flatten()), nothing + 1, nothing)

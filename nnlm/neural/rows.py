"""Updates the tables, from the gradients of all ranks.

The rule is Adagrad that slowly forgets, with one accumulator per row: a rare word takes long
strides and a frequent one short ones, at no cost in memory. A CPU touches only the rows that were
read. A GPU passes over a whole table sooner than it could count those, and so ranks on GPUs
all-reduce whole gradients, whose size does not grow with their number.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nnlm.arrays.compiled import kernel, summing_kernel
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.table import (
    END_SHARE,
    SpeltTable,
    Table,
    as_array,
    narrowed,
    prefetch_row,
    widened,
)

MEMORY = 0.99
# Keeps the faint gradient of a mere negative sample from being blown up to a full stride.
FLOOR = 1e-3
# Many words move with each row of characters, so those take shorter strides.
CHARACTER_RATE = 0.5

Gradients = tuple[Tensor, Tensor]
"""Ids, repeats included, and a row for each."""


class RowOptimizer:
    def __init__(self, tables: dict[str, Table], group: ProcessGroup, *, adaptive: bool) -> None:
        self._group, self._adaptive = group, adaptive
        self.state = {name: t.weight.new_zeros(len(t.weight)) for name, t in tables.items()}
        """Per row, the fading sum of its mean squared gradients."""
        self._moments = dict(zip(tables.values(), self.state.values(), strict=True))
        spelling = [table.characters for table in tables.values() if isinstance(table, SpeltTable)]
        self._read = [table for table in tables.values() if table not in spelling]

    def step(self, rate: Tensor) -> None:
        """Use up the gradients. Like DDP, it follows their mean over the ranks."""
        own = [table.take_gradients() for table in self._read]
        (self.step_rows if rate.is_cpu else self.step_tables)(own, rate)

    def step_rows(self, own: Sequence[Gradients], rate: Tensor) -> None:
        summed = list(map(_summed, self._read, own))
        if self._group.backend:
            everyone = self._group.exchange([part for pair in summed for part in pair])
            parts = [torch.cat(part) for part in zip(*everyone, strict=True)]
            summed = list(map(_summed, self._read, zip(parts[::2], parts[1::2], strict=True)))
        for table, (ids, sums) in zip(self._read, summed, strict=True):
            self._step_rows(table, (ids, sums), rate, 1)
            if isinstance(table, SpeltTable):
                by_end = _summed(table.characters, (table.ends[ids], sums))
                self._step_rows(table.characters, by_end, rate * CHARACTER_RATE, END_SHARE)

    def _step_rows(self, table: Table, summed: Gradients, rate: Tensor, share: float) -> None:
        arrays = map(as_array, (table.weight, self._moments[table], *summed))
        descend(*arrays, rate.item(), share / self._group.size, self._adaptive)

    def step_tables(self, own: Sequence[Gradients], rate: Tensor) -> None:
        for table, (ids, rows) in zip(self._read, own, strict=True):
            self._step_table(table, (ids[:, None], rows), rate, 1)
            if isinstance(table, SpeltTable):
                self._step_table(
                    table.characters, (table.ends[ids], rows), rate * CHARACTER_RATE, END_SHARE
                )

    def _step_table(self, table: Table, gradients: Gradients, rate: Tensor, share: float) -> None:
        ids, rows = gradients
        sums, wide = torch.zeros_like(table.weight), rows.float()
        for column in ids.T:
            sums.index_add_(0, column, wide, alpha=share / self._group.size)
        if self._group.size > 1 or self._group.backend:
            sums = self._group.add_up(sums.to(rows.dtype))
        if self._adaptive:
            power = sums.norm(dim=1, dtype=torch.float32).square() / sums.shape[1]
            moments = self._moments[table]
            moments.copy_(torch.where(power > 0, MEMORY * moments + power, moments))
            rate = (rate * (moments + FLOOR).rsqrt())[:, None]
        table.weight.addcmul_(sums, rate, value=-1)


def _summed(table: Table, gradients: Gradients) -> Gradients:
    """Each id once, with the sum of its rows. Several ids may share a row."""
    ids, rows = gradients
    by_row = ids.long().view(len(rows), -1).numpy()
    distinct, sums = sum_by_id(by_row, as_array(rows), len(table.weight))
    return torch.from_numpy(distinct), torch.from_numpy(sums).view(rows.dtype)


@kernel
def sum_by_id(ids: np.ndarray, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of one id are chained, so that their sum stays in the cache, in float32."""
    last, chain = np.zeros(size, np.int32), np.empty((ids.size + 1, 2), np.int32)
    distinct, count, link = np.empty(ids.size, np.int64), 0, 0
    for place in range(len(ids)):
        for word in ids[place]:
            distinct[count] = word
            count, link = count + (last[word] == 0), link + 1
            chain[link, 0], chain[link, 1], last[word] = last[word], place, link
    width = rows.shape[1]
    sums, total = np.empty((count, width), rows.dtype), np.zeros(width, np.float32)
    for number in range(count):
        link, result = last[distinct[number]], sums[number]
        while link:
            link, row = chain[link, 0], rows[chain[link, 1]]
            for column in range(width):
                total[column] += widened(row[column])
        for column in range(width):
            result[column], total[column] = narrowed(total[column], result[column]), 0
    return distinct[:count], sums


@summing_kernel
def descend(
    weight: np.ndarray,
    moments: np.ndarray,
    ids: np.ndarray,
    sums: np.ndarray,
    rate: float,
    scale: float,
    adaptive: bool,
) -> None:
    """Along `scale` times the sums."""
    width = weight.shape[1]
    for place, word in enumerate(ids):
        prefetch_row(weight, ids, place)
        gradient, row, squares = sums[place], weight[word], np.float32(0)
        for column in range(width):
            squares += widened(gradient[column]) * widened(gradient[column])
        stride = np.float32(rate * scale)
        if adaptive and squares > 0:
            moments[word] = MEMORY * moments[word] + squares * scale * scale / width
            stride = np.float32(stride / np.sqrt(moments[word] + FLOOR))
        for column in range(width):
            row[column] -= stride * widened(gradient[column])

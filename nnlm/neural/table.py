"""A matrix with a row per word, of which a training step reads and changes only a few."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from nnlm.arrays.compiled import inline, kernel, prefetch
from nnlm.arrays.hash_table import word_keys
from nnlm.arrays.strings import string_buffers
from nnlm.ids.special import BOS

# A word has two ends, and its row takes their mean.
END_SHARE = 0.5
_AHEAD, _LINE = 6, 16
_STIR = 1_000_003


class Table(nn.Module):
    """Its weight is a buffer, so neither autograd nor DDP ever makes a gradient of its size."""

    weight: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self._lent: list[tuple[Tensor, Tensor]] = []

    def forward(self, ids: Tensor) -> Tensor:
        """In training, the rows are lent: `take_gradients` gives what they have learned."""
        rows = self.look_up(ids.flatten())
        if self.training:
            self._lent.append((ids.flatten(), rows.requires_grad_()))
        return rows.unflatten(0, ids.shape)

    def look_up(self, ids: Tensor) -> Tensor:
        device = ids.device.type
        is_cast = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        rows = self.rows(ids.flatten(), torch.bfloat16 if is_cast else torch.float32)
        return rows.unflatten(0, ids.shape)

    def rows(self, ids: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        return self.weight.index_select(0, ids).to(dtype)

    def all_rows(self) -> Tensor:
        return self.rows(torch.arange(len(self.weight), device=self.weight.device))

    def take_gradients(self) -> tuple[Tensor, Tensor]:
        """The ids read since the last call, repeats included, and the gradient of each."""
        lent, self._lent = self._lent, []
        gradients = [rows.grad for _, rows in lent if rows.grad is not None]
        return torch.cat([ids for ids, _ in lent]), torch.cat(gradients)


class SpeltTable(Table):
    """A word's row is its own plus those of its first and last characters (Botha and Blunsom 2014).

    So a rare word starts from what its like have taught, and an unknown one has a row too.
    """

    ends: Tensor
    """[words, 2], rows of `characters`."""

    def __init__(self, weight: Tensor, characters: int) -> None:
        super().__init__(weight)
        self.characters = Table(weight.new_zeros(characters, weight.shape[1]))
        self.register_buffer("ends", torch.zeros(len(weight), 2, dtype=torch.int32))

    def places_of(self, ends: Tensor) -> Tensor:
        """From the hashes of `ends_of` to rows of `characters`."""
        return ends % len(self.characters.weight)

    def spell(self, places: Tensor) -> Tensor:
        """The characters' part of some rows."""
        return END_SHARE * self.characters.weight[places].sum(1)

    def rows(self, ids: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        if not ids.is_cpu:
            return (self.weight[ids] + self.spell(self.ends[ids])).to(dtype)
        rows = torch.empty(len(ids), self.weight.shape[1], dtype=dtype)
        compose_rows(*map(as_array, (self.weight, self.characters.weight, self.ends, ids, rows)))
        return rows


class PairTable(Table):
    """Rows for two words together, which learn what follows them as a trigram model would.

    Many pairs share a row. It is found by hashing their text, which outlasts their ids.
    """

    keys: Tensor

    def __init__(self, rows: int, width: int, words: int) -> None:
        super().__init__(torch.zeros(rows, width))
        self.register_buffer("keys", torch.zeros(words, dtype=torch.long))

    def adapt(self, tokens: pa.Array) -> None:
        keys = word_keys(*string_buffers(tokens.cast(pa.large_string())))
        self.keys.copy_(torch.from_numpy(keys >> 32))

    def before(self, ids: Tensor) -> Tensor:
        """The row of the two words before each place, from the third on."""
        last = ids[:, 1:-1]
        first = ids[:, :-2].where(last != BOS, BOS)
        return self((self.keys[first] * _STIR + self.keys[last]) % len(self.weight))


def as_array(tensor: Tensor) -> np.ndarray:
    """numpy has no bfloat16, so such numbers go as their bits: the upper half of a float32's."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@inline
def widened(value: np.float32 | np.uint16) -> np.float32:
    if isinstance(value, np.uint16):
        return np.uint32(np.uint32(value) << 16).view(np.float32)
    return value


@inline
def narrowed(value: np.float32, like: np.float32 | np.uint16) -> np.float32 | np.uint16:
    if isinstance(like, np.uint16):
        return np.uint16(np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> 16)
    return value


@inline
def prefetch_row(weight: np.ndarray, words: np.ndarray, now: int) -> None:
    """Rare words' rows lie in main memory, so one is asked for a few turns before it is needed."""
    start = words[min(now + _AHEAD, len(words) - 1)] * weight.shape[1]
    for column in range(0, weight.shape[1], _LINE):
        prefetch(weight, start + column)


@kernel
def compose_rows(
    weight: np.ndarray, characters: np.ndarray, ends: np.ndarray, ids: np.ndarray, rows: np.ndarray
) -> None:
    for place, word in enumerate(ids):
        prefetch_row(weight, ids, place)
        own, first, last = weight[word], characters[ends[word, 0]], characters[ends[word, 1]]
        row = rows[place]
        for column in range(len(row)):
            value = own[column] + np.float32(END_SHARE) * (first[column] + last[column])
            row[column] = narrowed(value, row[column])

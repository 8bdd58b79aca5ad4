"""Exact probabilities from a trained network."""

import numpy as np
import torch

from nnlm.ids.special import BOS
from nnlm.neural.plan import LONGEST_SEQUENCE
from nnlm.neural.weights import load_network
from nnlm.neural.windows import cut_chunks
from nnlm.store.location import Location

SEQUENCES_AT_ONCE = 64


class NeuralScorer:
    def __init__(self, folder: Location) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = load_network(folder).to(self._device)
        self._context = self._network.shape.context

    def log_probs(self, stream: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """The natural log probability of each id but `<s>`, or of those where `targets` is true."""
        wanted = stream != BOS if targets is None else targets & (stream != BOS)
        step = SEQUENCES_AT_ONCE * LONGEST_SEQUENCE
        parts = [np.empty(0)]
        for start in range(0, len(stream), step):
            here = slice(start, start + step)
            ids, flags = cut_chunks(
                stream[here],
                wanted[here],
                stream[:start],
                context=self._context,
                length=LONGEST_SEQUENCE,
            )
            used = flags.any(1)
            if used.any():
                sequences = (
                    self._tensor(ids[used]).long(),
                    self._tensor(flags[used, self._context :]),
                )
                parts.append(self._network.log_probs(*sequences).cpu().numpy())
        return np.concatenate(parts)

    @torch.no_grad()
    def next_log_probs(self, stream: np.ndarray) -> np.ndarray:
        """The natural log probability of every id as the one after `stream`."""
        network, recent = self._network, stream[-self._context :]
        window = np.pad(recent, (self._context - len(recent), 0), constant_values=BOS)
        # Only words in the window can come from a cache, so each is tried as the target.
        seen = np.setdiff1d(np.append(window, 0), [BOS])
        trials = np.column_stack([np.tile(window, (len(seen), 1)), seen])
        reading = network.read(self._tensor(trials).long())
        logits = (
            network.output_table.weight @ reading.queries[0] + network.bias.weight[:, 0]
        ).double()
        logits[BOS] = -torch.inf
        log_probs = logits.log_softmax(0)
        if reading.softmax_share is not None:
            places = self._tensor(seen).long()
            blended = reading.blend(log_probs[places])
            log_probs += reading.softmax_share[0].log()
            log_probs[places] = blended
        return log_probs.cpu().numpy()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)

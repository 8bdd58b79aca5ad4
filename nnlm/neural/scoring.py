"""Exact probabilities from a trained network.

OpenMP's threads spin while they wait, which is very slow beside a busy process, and a forked child
waits for them for ever. So each operation here runs on one thread, and a long text is dealt out.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from nnlm.ids.special import BOS, UNK
from nnlm.neural.network import Network
from nnlm.neural.plan import LONGEST_SEQUENCE
from nnlm.neural.weights import load_network
from nnlm.neural.windows import cut_chunks
from nnlm.store.location import Location

PLACES_AT_ONCE = {"cpu": 16 * LONGEST_SEQUENCE, "cuda": 64 * LONGEST_SEQUENCE}
MOST_THREADS = 8  # More would only wait for the interpreter's lock.


class NeuralScorer:
    def __init__(self, folder: Location, device: str = "cpu") -> None:
        """`device` is what `train.device` said. Where there is no GPU, any gives the CPU."""
        self._folder, self._process = folder, os.getpid()
        with _one_thread():
            self._loaded = load_network(folder)
        self._context = self._loaded.shape.context
        if device != "cpu" and torch.cuda.is_available():
            self._loaded.cuda()

    @property
    def _network(self) -> Network:
        if self._loaded.words.weight.is_cuda and self._process != os.getpid():
            self._loaded = load_network(self._folder)  # CUDA does not survive a fork.
        return self._loaded

    def log_probs(
        self, stream: np.ndarray, targets: np.ndarray | None = None, *, bos: bool = True
    ) -> np.ndarray:
        """The natural log probability of each id but `<s>`, or of those where `targets` is true."""
        wanted = stream != BOS if targets is None else targets & (stream != BOS)
        if not bos:  # The network always sees some word, so a fragment follows an unknown one.
            places = np.flatnonzero(stream == BOS) + 1
            stream, wanted = np.insert(stream, places, UNK), np.insert(wanted, places, False)
        weight = self._loaded.words.weight
        step = PLACES_AT_ONCE[weight.device.type]
        score, starts = partial(self._score, stream, wanted, step), range(0, len(stream), step)
        threads = 1 if weight.is_cuda else min(torch.get_num_threads(), MOST_THREADS, len(starts))
        if threads <= 1:
            return np.concatenate([np.empty(0), *map(score, starts)])
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([np.empty(0), *pool.map(score, starts)])

    def _score(self, stream: np.ndarray, wanted: np.ndarray, step: int, start: int) -> np.ndarray:
        here, context = slice(start, start + step), self._context
        ids, flags = cut_chunks(
            stream[here], wanted[here], stream[:start], context=context, length=LONGEST_SEQUENCE
        )
        if not (used := flags.any(1)).any():
            return np.empty(0)
        with _one_thread():
            sequences = self._tensor(ids[used]).long(), self._tensor(flags[used, context:])
            return self._network.log_probs(*sequences).cpu().numpy()

    def next_log_probs(self, stream: np.ndarray) -> np.ndarray:
        """The natural log probability of every id as the one after `stream`."""
        with _one_thread(), torch.no_grad():
            return self._next_log_probs(stream)

    def _next_log_probs(self, stream: np.ndarray) -> np.ndarray:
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
        return torch.from_numpy(array).to(self._network.words.weight.device)


@contextmanager
def _one_thread() -> Iterator[None]:
    """For the calling thread alone, so that the program around us keeps its own setting."""
    torch.get_num_threads()  # A thread's first call sets its count, which would undo ours.
    with _openmp().limit(limits=1):
        yield


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")

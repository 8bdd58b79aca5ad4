"""Exact probabilities from a trained network.

OpenMP's threads spin while they wait, which is very slow beside a busy process, and a forked child
waits for them for ever. So each operation here runs on one thread, and a long text is dealt out.
"""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from nnlm.ids.special import BOS, UNK
from nnlm.neural.exact import ExactModel, Unknown
from nnlm.neural.plan import LONGEST_SEQUENCE
from nnlm.neural.weights import load_network
from nnlm.neural.windows import cut_chunks
from nnlm.store.location import Location

# A band's rows are read once for all of its words among these places.
PLACES_AT_ONCE = 512 * LONGEST_SEQUENCE
FEWEST_PLACES = 16 * LONGEST_SEQUENCE
MOST_THREADS = 8  # More would only wait for the interpreter's lock.


class NeuralScorer:
    def __init__(self, folder: Location, device: str = "cpu") -> None:
        """`device` is what `train.device` said. Where there is no GPU, any gives the CPU."""
        self._folder, self._process = folder, os.getpid()
        self._load("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")

    def _load(self, device: str) -> None:
        with _one_thread():
            self._loaded = ExactModel(load_network(self._folder).to(device))
        self._device, self._shape = device, self._loaded.network.shape

    def _leave_gpu_after_fork(self) -> None:
        """CUDA does not survive one."""
        if self._device == "cuda" and self._process != os.getpid():
            self._load("cpu")

    def log_probs(
        self,
        stream: np.ndarray,
        targets: np.ndarray | None = None,
        *,
        bos: bool = True,
        unknown: np.ndarray | None = None,
    ) -> np.ndarray:
        """The natural log probability of each id but `<s>`, or of those where `targets` is true."""
        self._leave_gpu_after_fork()
        wanted = stream != BOS if targets is None else targets & (stream != BOS)
        stream, words = self._numbered(stream, unknown)
        if not bos:  # The network always sees some word, so a fragment follows an unknown one.
            places = np.flatnonzero(stream == BOS) + 1
            stream, wanted = np.insert(stream, places, UNK), np.insert(wanted, places, False)
        threads = 1 if self._device == "cuda" else min(torch.get_num_threads(), MOST_THREADS)
        turns = threads * math.ceil(len(stream) / (threads * PLACES_AT_ONCE)) or 1
        step = FEWEST_PLACES * math.ceil(len(stream) / (turns * FEWEST_PLACES)) or 1
        score = partial(self._score, stream, wanted, words, step)
        starts = range(0, len(stream), step)
        if min(threads, len(starts)) <= 1:
            return np.concatenate([np.empty(0), *map(score, starts)])
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([np.empty(0), *pool.map(score, starts)])

    def _score(
        self, stream: np.ndarray, wanted: np.ndarray, words: Unknown | None, step: int, start: int
    ) -> np.ndarray:
        here, context = slice(start, start + step), self._shape.context
        ids, flags = cut_chunks(
            stream[here], wanted[here], stream[:start], context=context, length=LONGEST_SEQUENCE
        )
        if not (used := flags.any(1)).any():
            return np.empty(0)
        with _one_thread():
            sequences = self._tensor(ids[used]).long(), self._tensor(flags[used, context:])
            return self._loaded.log_probs(*sequences, words).cpu().numpy()

    def next_log_probs(self, stream: np.ndarray, unknown: np.ndarray | None = None) -> np.ndarray:
        """The natural log probability of every id as the one after `stream`."""
        self._leave_gpu_after_fork()
        stream, words = self._numbered(stream, unknown)
        recent = stream[-self._shape.context :]
        window = np.pad(recent, (self._shape.context - len(recent), 0), constant_values=BOS)
        with _one_thread():
            return self._loaded.next_log_probs(self._tensor(window).long(), words).cpu().numpy()

    def _numbered(
        self, stream: np.ndarray, unknown: np.ndarray | None
    ) -> tuple[np.ndarray, Unknown | None]:
        """A network that reads characters gets an id for each different unknown word."""
        if unknown is None or not (self._shape.character_rows and unknown["key"].any()):
            return stream, None
        keys, firsts, numbers = np.unique(unknown["key"], return_index=True, return_inverse=True)
        stream, words = stream.copy(), unknown[firsts]
        stream[stream == UNK] = np.where(keys[numbers], self._shape.vocab_size + numbers, UNK)
        ends = np.column_stack([words["first"], words["last"]])
        return stream, Unknown(self._tensor(ends), self._tensor(words["spelling"].astype("f4")))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)


@contextmanager
def _one_thread() -> Iterator[None]:
    """For the calling thread alone, so that the program around us keeps its own setting."""
    torch.get_num_threads()  # A thread's first call sets its count, which would undo ours.
    with _openmp().limit(limits=1):
        yield


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")

"""Our layers and caches in plain PyTorch: dense embeddings, adaptive softmax, fused AdamW."""

import ctypes
import itertools
import math
import time
from dataclasses import replace

import pyarrow as pa
import torch
from torch import Tensor, nn

from nnlm.neural.job import Job
from nnlm.neural.loader import Loader
from nnlm.neural.plan import Plan, make_plan
from nnlm.neural.process_group import ProcessGroup, join_process_group
from nnlm.neural.step import has_fast_bfloat16
from nnlm.neural.weights import build_network
from nnlm.neural.windows import list_row_groups
from nnlm.store.tables import read_parquet

CUTOFFS = (1000, 6000, 30_000)
UNTIMED_STEPS = 10


class Baseline(nn.Module):
    def __init__(self, plan: Plan, tokens: pa.Array, counts: Tensor) -> None:
        super().__init__()
        shape = replace(plan.shape, character_rows=0, bands=0, pair_rows=0, pointer=False)
        self.network = build_network(shape, plan.dropout)
        self.network.adapt(tokens, counts)
        self.network.words = nn.Embedding.from_pretrained(self.network.words.weight, freeze=False)
        cutoffs = [cutoff for cutoff in CUTOFFS if cutoff < shape.vocab_size]
        self.softmax = nn.AdaptiveLogSoftmaxWithLoss(
            shape.embedding_dim, shape.vocab_size, cutoffs, div_value=2.0, head_bias=True
        )

    def forward(self, ids: Tensor, targets: Tensor) -> Tensor:
        """The summed loss."""
        reading = self.network.read(ids)
        # The adaptive softmax wants its input in the type that log_softmax returns.
        queries = reading.queries.float() if ids.is_cuda else reading.queries
        log_probs = self.softmax(queries, ids[:, self.network.shape.context :].flatten()).output
        return -reading.blend(log_probs.float()).where(targets.flatten(), 0).sum()


def train_baseline(job: Job, seconds: float, rate: float, batch_size: int) -> dict[str, float]:
    """In bfloat16 where that is faster, and compiled on a GPU. The rate falls with the clock."""
    _never_return_memory()
    group = join_process_group(job.train)
    vocab = read_parquet(job.vocab)
    counts = torch.tensor(vocab["count"].to_numpy(), dtype=torch.float64)
    plan = make_plan(job.model, job.train, vocab_size=len(counts), tokens=job.tokens)
    plan = replace(plan, batch_size=batch_size)
    model = Baseline(plan, vocab["token"].combine_chunks(), counts).to(group.device)
    forward = torch.compile(model) if group.device.type == "cuda" else model
    optimizer = torch.optim.AdamW(
        model.parameters(), betas=(0.9, 0.99), weight_decay=0.05, fused=True
    )
    loader = _loader(job, plan, group, "train")
    batches = itertools.chain.from_iterable(loader.epoch((0, n)) for n in itertools.count())
    started, tokens = time.perf_counter(), 0
    for step, (batch, size) in enumerate(batches):
        if step <= UNTIMED_STEPS:
            started, tokens = time.perf_counter(), 0
        if (done := (time.perf_counter() - started) / seconds) >= 1:
            break
        optimizer.param_groups[0]["lr"] = rate * min(done / 0.02, 1 - done)
        with torch.autocast(group.device.type, torch.bfloat16, has_fast_bfloat16(group.device)):
            loss = forward(*batch) / batch_size
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        tokens += size
    return {
        "seconds": seconds,
        "epochs": tokens / job.tokens,
        "tokens_per_second": tokens / seconds,
        "perplexity": _perplexity(model, _loader(job, plan, group, "valid")),
    }


def _never_return_memory() -> None:
    """Or glibc would map the dense gradients anew in each step, which halves the speed."""
    trim_threshold, most_mappings = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(most_mappings, 0)


def _loader(job: Job, plan: Plan, group: ProcessGroup, split: str) -> Loader:
    return Loader(
        row_groups=list_row_groups(job.windows, job.shards[split]),
        context=plan.shape.context,
        length=plan.sequence_length,
        sequences=plan.sequences_per_batch,
        group=group,
    )


@torch.no_grad()
def _perplexity(model: Baseline, loader: Loader) -> float:
    loss = sum(model.eval()(*batch).item() for batch, _ in loader.epoch((0, 0)))
    return math.exp(loss / loader.tokens)

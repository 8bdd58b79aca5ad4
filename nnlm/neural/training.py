"""From a job to a finished model. Every rank runs the whole loop; only the first one writes."""

import logging
import math
import time

import pyarrow as pa
import torch

from nnlm.errors import NnlmError
from nnlm.neural.curve import write_curve
from nnlm.neural.exact import ExactModel
from nnlm.neural.job import Job
from nnlm.neural.loader import Batch, Loader
from nnlm.neural.plan import LONGEST_SEQUENCE
from nnlm.neural.process_group import ProcessGroup
from nnlm.neural.start import first_network, plan_job
from nnlm.neural.state import Tensors, TrainingState, read_checkpoint, write_checkpoint
from nnlm.neural.step import Stepper, has_fast_bfloat16
from nnlm.neural.vectors import refine_vectors
from nnlm.neural.weights import save_network
from nnlm.neural.windows import list_row_groups
from nnlm.process.progress import Progress, unwatched
from nnlm.store.record import Facts
from nnlm.store.tables import read_parquet
from nnlm.vectors.arrays import VECTORS_FILE, write_array

log = logging.getLogger(__name__)

# Ranks compare notes this often. In between, the host never waits for the device.
STEPS_PER_REVIEW = {"cpu": 16, "cuda": 128}
CURVE_POINTS = 100
DECAYS_PER_EPOCH = 40
# The exact softmax costs tokens times words, so a long validation text is sampled.
VALIDATION_LOGITS = 1 << 31
FEWEST_VALIDATION_TOKENS = 10_000


def train(job: Job, group: ProcessGroup, progress: Progress = unwatched) -> None:
    """Every rank calls this. The first writes the model, for which the others need not wait."""
    vocab = read_parquet(job.vocab, ["token", "count"])
    trainer = Trainer(job, vocab, group)
    trainer.run(progress)
    if group.is_first:
        _write_model(trainer, vocab)
        job.outcome.write_json(_facts(trainer))


class Trainer:
    def __init__(self, job: Job, vocab: pa.Table, group: ProcessGroup) -> None:
        bfloat16 = job.train.precision == "auto" and group.all(has_fast_bfloat16(group.device))
        resumed, saved = read_checkpoint(job.checkpoint) if job.checkpoint.exists() else (None, {})
        plan, choice = plan_job(job, len(vocab), group, resumed, bfloat16=bfloat16)
        log.info("Training on %d tokens, %d x %s: %s", job.tokens, group.size, group.device, plan)
        self.job, self.plan, self.group = job, plan, group
        self.network, counts = first_network(job, plan, vocab), vocab["count"].to_numpy()
        self.stepper = Stepper(self.network, plan, counts, group, bfloat16=bfloat16)
        self.loader = self._loader("train", plan.sequence_length, plan.sequences_per_batch)
        self.validation = self._validation_batches()
        tokens = self.loader.tokens
        limit = plan.epochs * tokens
        self.state = resumed or TrainingState(tokens, limit=limit, horizon=limit, choice=choice)
        self.best: Tensors = {}
        if resumed:
            self._restore(saved)
        self._saved_at = self.state.seconds
        self._clock = time.monotonic()

    def run(self, progress: Progress) -> None:
        """Train to the end, and leave the best weights in the network."""
        self._clock = time.monotonic()
        while not self.state.finished:
            self._run_epoch(progress)
        if self.best:
            self.network.load_state_dict(self.best)
            self.best = {}

    def _run_epoch(self, progress: Progress) -> None:
        state, seed = self.state, self.job.train.seed
        epoch, skip = divmod(state.tokens, state.epoch_tokens)
        for batch, tokens in self.loader.epoch((seed, epoch), skip):
            factor = 1.0 if self.plan.plain_sgd else state.rate_factor(tokens)
            self.stepper.step(batch, self.plan.learning_rate * factor, (seed, state.steps))
            state.steps += 1
            state.tokens += tokens
            self._decay_rows(tokens, factor)
            if self._at_an_end() or state.steps % STEPS_PER_REVIEW[self.group.device.type] == 0:
                self._review()
                progress("training", min(state.tokens, state.horizon), state.horizon, "tokens")
            if state.finished:
                return

    def _decay_rows(self, tokens: int, factor: float) -> None:
        """Weight decay reaches every row, so it comes in a few instalments and not each step."""
        now, epoch = self.state.tokens, self.state.epoch_tokens
        due = now * DECAYS_PER_EPOCH // epoch - (now - tokens) * DECAYS_PER_EPOCH // epoch
        if due and (decay := self.plan.row_decay(epoch)):
            shrink = math.exp(-decay * factor * due / DECAYS_PER_EPOCH)
            for table in {*self.network.tables().values()} - {self.network.bias}:
                table.weight.mul_(shrink)

    def _at_an_end(self) -> bool:
        return self.state.finished or self.state.tokens % self.state.epoch_tokens == 0

    def _review(self) -> None:
        state, settings = self.state, self.job.train
        self._collect_loss_and_time()
        if settings.max_minutes and not state.finished:
            state.fit_into(settings.max_minutes * 60)
        if self._at_an_end():
            self._close_epoch()
        elif state.tokens - state.charted_tokens >= state.horizon / CURVE_POINTS:
            state.chart(None)
        if state.seconds - self._saved_at >= settings.checkpoint_minutes * 60:
            self._save()

    def _collect_loss_and_time(self) -> None:
        own_loss, now = self.stepper.loss.item(), time.monotonic()
        shares = [own_loss, (now - self._clock) / self.group.size]
        loss, seconds = self.group.total(torch.tensor(shares, dtype=torch.float64))
        self._require_finite(loss)
        self.stepper.loss.zero_()
        self._clock = now
        self.state.loss_sum += loss
        self.state.seconds += seconds

    def _close_epoch(self) -> None:
        self._require_finite_weights()
        perplexity = self._validate() if self.validation else None
        self.state.chart(perplexity)
        if perplexity is not None and self.state.judge(perplexity):
            weights = self.network.state_dict()
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
        log.info(
            "Epoch %.2f: training loss %.4f, validation perplexity %s",
            self.state.epochs,
            self.state.curve[-1]["train_loss"],
            "not measured" if perplexity is None else f"{perplexity:.2f}",
        )

    def _validate(self) -> float:
        exact = ExactModel(self.network.eval())
        log_probs = torch.cat([exact.log_probs(*batch) for batch in self.validation])
        self.network.train()
        own = [log_probs.double().sum().item(), len(log_probs)]
        total, tokens = self.group.total(torch.tensor(own, dtype=torch.float64))
        perplexity = torch.tensor(-total / tokens, dtype=torch.float64).exp().item()
        self._require_finite(perplexity)
        return perplexity

    def _require_finite_weights(self) -> None:
        self._require_finite(sum(t.sum().item() for t in self.network.state_dict().values()))

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise NnlmError(
                f"Training diverged: the loss is no longer finite by step {self.state.steps}. "
                f"Set train.learning_rate below {self.plan.learning_rate:g}."
            )

    def _save(self) -> None:
        self._require_finite_weights()
        self._saved_at = self.state.seconds
        if self.group.is_first:
            tensors = {"network": self.network.state_dict(), "optimizer": self.stepper.state()}
            write_checkpoint(self.job.checkpoint, self.state, tensors | {"best": self.best})

    def _restore(self, tensors: dict[str, Tensors]) -> None:
        self.network.load_state_dict(tensors["network"])
        for name, tensor in self.stepper.state().items():
            tensor.copy_(tensors["optimizer"][name])
        self.best = tensors.get("best", {})
        log.info("Resuming at step %d, epoch %.2f", self.state.steps, self.state.epochs)

    def _loader(self, split: str, length: int, sequences: int) -> Loader:
        row_groups = list_row_groups(self.job.windows, self.job.shards[split])
        context = self.plan.shape.context
        return Loader(
            row_groups=row_groups,
            context=context,
            length=length,
            sequences=sequences,
            group=self.group,
        )

    def _validation_batches(self) -> list[Batch]:
        loader = self._loader("valid", LONGEST_SEQUENCE, 32 * self.group.size)
        tokens = max(FEWEST_VALIDATION_TOKENS, VALIDATION_LOGITS // self.plan.shape.vocab_size)
        return loader.sample(tokens) if loader.row_groups else []


def _write_model(trainer: Trainer, vocab: pa.Table) -> None:
    network, folder = trainer.network.cpu(), trainer.job.folder
    save_network(network, folder)
    write_curve(trainer.state.curve, folder)
    vectors = network.words.all_rows()
    if network.shape.preset == "default":
        # Refining adds the characters' meanings, so their rows count half here.
        vectors = vectors.lerp(network.words.weight, 0.5)
        vectors = refine_vectors(vectors, vocab, trainer.loader.row_groups, trainer.state.tokens)
    write_array(vectors.numpy(), folder / VECTORS_FILE)


def _facts(trainer: Trainer) -> Facts:
    state, network, group = trainer.state, trainer.network, trainer.group
    tables = [table.weight for table in network.tables().values()]
    return {
        "epochs": round(state.epochs, 3),
        "tokens": state.tokens,
        "seconds": state.seconds,
        "tokens_per_second": state.tokens / state.seconds,
        "parameters": sum(weight.numel() for weight in [*tables, *network.parameters()]),
        "valid_perplexity": state.best_perplexity if state.best_perplexity < math.inf else None,
        "batch_size": trainer.plan.batch_size,
        "precision": "bfloat16" if trainer.stepper.bfloat16 else "float32",
        "device": group.device.type,
        "ranks": group.size,
        "backend": group.backend,
        "layers": network.shape.layers if network.shape.preset == "default" else 1,
        "width": network.shape.embedding_dim,
        "cut_from_epochs": state.limit / state.epoch_tokens if state.tokens < state.limit else None,
    }

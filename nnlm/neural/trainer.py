"""The training loop. Every rank runs it whole; only the first one writes."""

import logging
import math
import time

import numpy as np
import torch

from nnlm.errors import NnlmError
from nnlm.neural.checkpoint import Tensors, read_checkpoint, write_checkpoint
from nnlm.neural.course import Course
from nnlm.neural.job import Job
from nnlm.neural.loader import Batch, Loader
from nnlm.neural.network import Network
from nnlm.neural.plan import LONGEST_PIECE, Plan
from nnlm.neural.step import Stepper, has_fast_bfloat16
from nnlm.neural.team import Team
from nnlm.neural.windows import list_blocks
from nnlm.process.progress import Progress

log = logging.getLogger(__name__)

# Ranks compare notes this often. In between, the host never waits for the device.
STEPS_PER_REVIEW = {"cpu": 16, "cuda": 128}
CURVE_POINTS = 100
DECAY_INSTALMENTS = 300
# The exact softmax costs tokens times words, so a long validation text is sampled.
VALIDATION_LOGITS = 1 << 31
FEWEST_VALIDATION_TOKENS = 10_000


class Trainer:
    def __init__(
        self, job: Job, plan: Plan, network: Network, counts: np.ndarray, team: Team
    ) -> None:
        self.job, self.plan, self.team = job, plan, team
        self.network = network.to(team.device)
        bfloat16 = job.train.precision == "auto" and has_fast_bfloat16(team.device)
        self.stepper = Stepper(network, plan, counts, team, bfloat16=bfloat16)
        self.loader = self._loader("train", plan.piece_length, plan.pieces_per_batch)
        self.validation = self._validation_batches()
        tokens = self.loader.tokens
        self.course = Course(tokens, limit=plan.epochs * tokens, horizon=plan.epochs * tokens)
        self.best: Tensors = {}
        if job.checkpoint.exists():
            self._resume()
        self._saved_at = self.course.seconds
        self._clock = time.monotonic()

    def run(self, progress: Progress) -> None:
        """Train to the end, and leave the best weights in the network."""
        self._clock = time.monotonic()
        while not self.course.finished:
            self._run_epoch(progress)
        if self.best:
            self.network.load_state_dict(self.best)

    def _run_epoch(self, progress: Progress) -> None:
        course, seed = self.course, self.job.train.seed
        epoch, skip = divmod(course.tokens, course.epoch_tokens)
        for batch, tokens in self.loader.epoch((seed, epoch), skip):
            factor = 1.0 if self.plan.plain_sgd else course.rate_factor(tokens)
            self.stepper.step(batch, self.plan.learning_rate * factor, (seed, course.steps))
            course.steps += 1
            course.tokens += tokens
            self._decay_rows(tokens, factor)
            if self._at_an_end() or course.steps % STEPS_PER_REVIEW[self.team.device.type] == 0:
                self._review()
                progress("training", min(course.tokens, course.horizon), course.horizon, "tokens")
            if course.finished:
                return

    def _decay_rows(self, tokens: int, factor: float) -> None:
        """Weight decay reaches every row, so it comes in a few instalments and not each step."""
        now, horizon = self.course.tokens, self.course.horizon
        due = now * DECAY_INSTALMENTS // horizon - (now - tokens) * DECAY_INSTALMENTS // horizon
        if due and (decay := self.plan.row_decay(self.course.epoch_tokens)):
            epochs = due / DECAY_INSTALMENTS * horizon / self.course.epoch_tokens
            shrink = math.exp(-decay * factor * epochs)
            for table in {self.network.words, self.network.output_table}:
                table.weight.mul_(shrink)

    def _at_an_end(self) -> bool:
        return self.course.finished or self.course.tokens % self.course.epoch_tokens == 0

    def _review(self) -> None:
        course, settings = self.course, self.job.train
        self._collect_loss_and_time()
        if settings.max_minutes and not course.finished:
            course.fit_into(settings.max_minutes * 60)
        if self._at_an_end():
            self._close_epoch()
        elif course.tokens - course.charted_tokens >= course.horizon / CURVE_POINTS:
            course.chart(None)
        if course.seconds - self._saved_at >= settings.checkpoint_minutes * 60:
            self._save()

    def _collect_loss_and_time(self) -> None:
        own_loss, now = self.stepper.loss.item(), time.monotonic()
        shares = [own_loss, (now - self._clock) / self.team.size]
        loss, seconds = self.team.total(torch.tensor(shares, dtype=torch.float64))
        self._require_finite(loss)
        self.stepper.loss.zero_()
        self._clock = now
        self.course.loss_sum += loss
        self.course.seconds += seconds

    def _close_epoch(self) -> None:
        self._require_finite_weights()
        perplexity = self._validate() if self.validation else None
        self.course.chart(perplexity)
        if perplexity is not None and self.course.judge(perplexity):
            state = self.network.state_dict()
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        log.info(
            "Epoch %.2f: training loss %.4f, validation perplexity %s",
            self.course.epochs,
            self.course.curve[-1]["train_loss"],
            "not measured" if perplexity is None else f"{perplexity:.2f}",
        )

    def _validate(self) -> float:
        self.network.eval()
        log_probs = torch.cat([self.network.log_probs(*batch) for batch in self.validation])
        self.network.train()
        own = [log_probs.double().sum().item(), len(log_probs)]
        total, tokens = self.team.total(torch.tensor(own, dtype=torch.float64))
        perplexity = torch.tensor(-total / tokens, dtype=torch.float64).exp().item()
        self._require_finite(perplexity)
        return perplexity

    def _require_finite_weights(self) -> None:
        self._require_finite(sum(t.sum().item() for t in self.network.state_dict().values()))

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise NnlmError(
                f"Training diverged: the loss is no longer finite by step {self.course.steps}. "
                f"Set train.learning_rate below {self.plan.learning_rate:g}."
            )

    def _save(self) -> None:
        self._require_finite_weights()
        self._saved_at = self.course.seconds
        if self.team.leads:
            groups = {"network": self.network.state_dict(), "optimizer": self.stepper.state()}
            write_checkpoint(self.job.checkpoint, self.course, groups | {"best": self.best})

    def _resume(self) -> None:
        self.course, groups = read_checkpoint(self.job.checkpoint)
        self.network.load_state_dict(groups["network"])
        for name, tensor in self.stepper.state().items():
            tensor.copy_(groups["optimizer"][name])
        self.best = groups.get("best", {})
        log.info("Resuming at step %d, epoch %.2f", self.course.steps, self.course.epochs)

    def _loader(self, split: str, length: int, pieces: int) -> Loader:
        blocks = list_blocks(self.job.windows, self.job.shards[split])
        context = self.plan.shape.context
        return Loader(blocks=blocks, context=context, length=length, pieces=pieces, team=self.team)

    def _validation_batches(self) -> list[Batch]:
        loader = self._loader("valid", LONGEST_PIECE, 32 * self.team.size)
        tokens = max(FEWEST_VALIDATION_TOKENS, VALIDATION_LOGITS // self.plan.shape.vocab_size)
        return loader.sample(tokens) if loader.blocks else []

"""Updates the dense layers, by AdamW or by plain SGD."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

MOMENTS = ("mean", "square", "steps")


class DenseOptimizer:
    """It calls the fused kernel directly: `torch.optim`'s classes take a second to load."""

    def __init__(self, network: nn.Module, *, adaptive: bool, weight_decay: float) -> None:
        self._weights = dict(network.named_parameters())
        self._adaptive, self._weight_decay = adaptive, weight_decay
        self.state = {
            f"{name}.{moment}": weight.new_zeros(() if moment == "steps" else weight.shape)
            for name, weight in self._weights.items()
            for moment in MOMENTS
        }

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """Use up the gradients."""
        weights: list[Tensor] = list(self._weights.values())
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        if self._adaptive:
            self._adamw(weights, gradients, rate)
        for weight, gradient in zip(weights, gradients, strict=True):
            if not self._adaptive:
                weight.sub_(rate * gradient)
            weight.grad = None

    def _adamw(self, weights: list[Tensor], gradients: list[Tensor], rate: Tensor) -> None:
        means, squares, steps = (
            [self.state[f"{name}.{moment}"] for name in self._weights] for moment in MOMENTS
        )
        adamw(
            weights,
            gradients,
            exp_avgs=means,
            exp_avg_sqs=squares,
            max_exp_avg_sqs=[],
            state_steps=steps,
            lr=rate,
            beta1=0.9,
            beta2=0.99,
            eps=1e-8,
            weight_decay=self._weight_decay,
            fused=True,
            amsgrad=False,
            maximize=False,
        )

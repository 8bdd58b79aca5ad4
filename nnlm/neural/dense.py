"""Updates the dense layers, by Muon and AdamW or by plain SGD."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from nnlm.neural.plan import Plan

MOMENTS = ("mean", "square", "steps")
MUON_MOMENTUM = 0.95
# Narrower matrices, such as the votes, are left to AdamW.
MUON_WIDTH = 64
# Each round of x ← a·x + b·x³ + c·x⁵ brings the singular values nearer to 1 (Jordan et al. 2024).
NEWTON_SCHULZ, ROUNDS = (3.4445, -4.775, 2.0315), 3


class DenseOptimizer:
    """It calls the fused kernel directly: `torch.optim`'s classes take a second to load."""

    def __init__(self, network: nn.Module, plan: Plan, *, bfloat16: bool) -> None:
        self._plan, self._dtype = plan, torch.bfloat16 if bfloat16 else torch.float32
        self._weights = dict(network.named_parameters())
        self._matrices: dict[str, list[Tensor]] = {}
        """By shape, since matrices of one shape are orthogonalised together."""
        for name, weight in list(self._weights.items()):
            if plan.muon_factor and weight.ndim == 2 and min(weight.shape) >= MUON_WIDTH:
                shape = "x".join(map(str, weight.shape))
                self._matrices.setdefault(shape, []).append(self._weights.pop(name))
        self.state = {
            f"{name}.{moment}": weight.new_zeros(() if moment == "steps" else weight.shape)
            for name, weight in self._weights.items()
            for moment in MOMENTS
        } | {shape: torch.zeros_like(torch.stack(same)) for shape, same in self._matrices.items()}

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """Use up the gradients."""
        weights: list[Tensor] = list(self._weights.values())
        gradients = _take_gradients(weights)
        if self._plan.plain_sgd:
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.sub_(rate * gradient)
            return
        self._adamw(weights, gradients, rate)
        for shape, same in self._matrices.items():
            self._muon(same, self.state[shape], rate * self._plan.muon_factor)

    def _muon(self, weights: list[Tensor], momentum: Tensor, rate: Tensor) -> None:
        gradients = torch.stack(_take_gradients(weights))
        ahead = gradients.lerp_(momentum.lerp_(gradients, 1 - MUON_MOMENTUM), MUON_MOMENTUM)
        # A tall matrix is taken in blocks of rows, which does as well with a fraction of the work.
        rows, width = ahead.shape[1], self._plan.shape.embedding_dim
        parts = ahead.view(-1, rows if rows % width else width, ahead.shape[2])
        # So scaled, its entries are about as large as AdamW's.
        stride = rate * (0.2 * max(parts.shape[1:]) ** 0.5)
        updates = orthogonalised(parts.to(self._dtype)).reshape(ahead.shape)
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * self._plan.weight_decay).addcmul_(update, stride, value=-1)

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
            weight_decay=self._plan.weight_decay,
            fused=True,
            amsgrad=False,
            maximize=False,
        )


def _take_gradients(weights: list[Tensor]) -> list[Tensor]:
    gradients = [weight.grad for weight in weights if weight.grad is not None]
    for weight in weights:
        weight.grad = None
    return gradients


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each with its singular vectors, and its larger singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    result = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).contiguous()
    for _ in range(ROUNDS):
        gram = result @ result.mT
        result = result.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), result, beta=a)
    return result

"""Adam, and Muon (Jordan et al. 2024) for the blocks' matrices. Each tensor is updated alone, so threads can share."""

import torch
from torch import Tensor

from unisono.training.precision import Multiply, arithmetic
from unisono.training.settings import Settings

_MOMENTUM = 0.85  # the usual 0.95 lags in runs of a few thousand updates
_BETAS = 0.9, 0.98
_QUINTIC = 3.4445, -4.7750, 2.0315
_TURNS = 3  # the usual five learn no faster


def learning_rate(settings: Settings, step: int, progress: float) -> float:
    """For update number `step`, from 1, which begins when a share `progress` of the run is over."""
    rise = min(1, max(step / settings.warmup, 5 * progress))
    fall = 1 - progress if settings.decay == "linear" else min(1, (settings.warmup / step) ** 0.5)
    return float(settings.rate * rise * fall)


def orthogonalize(matrix: Tensor, multiply: Multiply) -> Tensor:
    """Push the singular values towards 1, by Newton-Schulz iteration."""
    wide = len(matrix) <= matrix.shape[1]
    x, (a, b, c) = matrix if wide else matrix.T, _QUINTIC
    for turn in range(_TURNS):
        gram, scale = multiply(x, x.T), 1.0
        if not turn:
            # This bounds the largest singular value more tightly than the matrix's own norm does, and saves a turn.
            bound = torch.linalg.vector_norm(gram, dtype=torch.float32).clamp(min=1e-30)
            gram, scale = gram / bound, bound.rsqrt()
        factor = multiply(gram, gram).mul_(c).add_(gram, alpha=b)
        factor.diagonal().add_(a)
        x = multiply(factor * scale if not turn else factor, x)
    return x if wide else x.T


class Optimizer:
    def __init__(self, weights: dict[str, Tensor], settings: Settings, dtype: torch.dtype) -> None:
        self._weights, self._decay = weights, settings.weight_decay
        self._dtype, self._multiply = arithmetic(dtype)
        self.state = {f"mean/{name}": torch.zeros_like(weight) for name, weight in weights.items()}
        for name, weight in weights.items():
            table = any(word in name for word in ("embed", "shared", "lm_head", "distance", "bias"))
            if settings.optimizer == "adam" or weight.dim() != 2 or table:
                self.state[f"square/{name}"] = torch.zeros_like(weight)

    @torch.no_grad()
    def update(self, name: str, gradient: Tensor, step: int, rate: float) -> None:
        weight, mean = self._weights[name], self.state[f"mean/{name}"]
        if self._decay and weight.dim() == 2:
            weight.mul_(1 - rate * self._decay)
        if (square := self.state.get(f"square/{name}")) is None:
            mean.lerp_(gradient, 1 - _MOMENTUM)
            change = orthogonalize(gradient.lerp_(mean, _MOMENTUM).to(self._dtype), self._multiply)
            weight.add_(change, alpha=-rate * 0.2 * max(weight.shape) ** 0.5)  # about the size of Adam's step
        else:
            mean.lerp_(gradient, 1 - _BETAS[0])
            square.mul_(_BETAS[1]).addcmul_(gradient, gradient, value=1 - _BETAS[1])
            corrected = rate * (1 - _BETAS[1] ** step) ** 0.5 / (1 - _BETAS[0] ** step)
            weight.addcdiv_(mean, torch.sqrt(square, out=gradient).add_(1e-9), value=-corrected)

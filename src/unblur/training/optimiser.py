"""Muon for the inner filters and Adam for the rest, with a state that is plain arrays.

PyTorch's own Muon takes one matrix at a time; here all stages' filters go in one batch, which
matters when a step takes a tenth of a second.
"""

import torch
from torch import Tensor

_MUON_RATE = 5e-3
_DECAY = 0.02
_ADAM_RATES = {"settings_bias": 3e-3, "stage_tail": 5e-4}
_ADAM_RATE = 1e-3
_MOMENTUM = 0.95
_MEMORY = 0.995


class Optimiser:
    """Moves `weights` against their gradients. `state` is all that it remembers."""

    def __init__(self, weights: dict[str, Tensor], dtype: torch.dtype) -> None:
        self._weights, self._dtype = weights, dtype
        self.state = {f"mean_{name}": torch.zeros_like(value) for name, value in weights.items()}
        for name, value in weights.items():
            if value.ndim < 5 or name.endswith("tail"):
                self.state[f"square_{name}"] = torch.zeros_like(value)
                self.state[f"count_{name}"] = value.new_zeros(())

    @torch.no_grad()
    def step(self, pace: float) -> None:
        """One update at `pace` times the full rate; it uses up the gradients."""
        for name, value in self._weights.items():
            gradient, value.grad = value.grad, None
            if gradient is None:
                continue
            mean = self.state[f"mean_{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if (square := self.state.get(f"square_{name}")) is None:
                direction = _orthogonalise(
                    gradient.lerp(mean, _MOMENTUM).flatten(2).to(self._dtype)
                )
                value.mul_(1 - pace * _MUON_RATE * _DECAY)
                value.sub_(direction.reshape(value.shape), alpha=pace * _MUON_RATE)
            else:
                square.lerp_(gradient * gradient, 1 - _MEMORY)
                seen = 1 - _MEMORY ** self.state[f"count_{name}"].add_(1)
                rate = pace * _ADAM_RATES.get(name, _ADAM_RATE)
                value.addcdiv_(mean, (square / seen).sqrt() + 1e-9, value=-rate)


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Each matrix with its singular values brought near 1, by a Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices

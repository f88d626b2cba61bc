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
_FALLING_SHARE = 0.85


def schedule(step: int, warm_up: int, done: float) -> float:
    """The pace of a step, counted from 1: it rises, holds, and falls to 0 as `done` nears 1."""
    return min(step / warm_up, 1, (1 - done) / _FALLING_SHARE)


class Optimiser:
    """Moves `weights` against their gradients. `state` is all that it remembers."""

    def __init__(self, weights: dict[str, Tensor], dtype: torch.dtype) -> None:
        self._weights, self._dtype = weights, dtype
        self.state = {f"mean_{name}": torch.zeros_like(value) for name, value in weights.items()}
        for name, value in weights.items():
            if value.ndim < 5 or name.endswith("tail"):
                self.state[f"square_{name}"] = torch.zeros_like(value)
                self.state[f"count_{name}"] = value.new_zeros(())

    def step(self, pace: float, longest: float, aside: Tensor | None = None) -> None:
        """Use up the gradients in one update at `pace` times the full rate, if they are finite.

        They are first cut down to a length of `longest`. Those of the loss `aside` are added whole.
        """
        length = torch.nn.utils.clip_grad_norm_(self._weights.values(), longest)
        if aside is not None:
            aside.backward()
        if length.isfinite():
            self._update(pace)
        for value in self._weights.values():
            value.grad = None

    @torch.no_grad()
    def _update(self, pace: float) -> None:
        for name, value in self._weights.items():
            if (gradient := value.grad) is None:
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

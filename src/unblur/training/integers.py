"""The residual blocks in 8-bit integers, as an exported model runs them.

They hold four fifths of a stage's multiplications, and processors do those up to four times as
fast. What a block adds to stays in floating point: in integers, smooth areas lose whole decibels.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unblur.training import layers
from unblur.training.weights import Weights

# Without VNNI instructions a processor sums pairs of products in 16 bits; larger filters overflow.
_LARGEST_FILTER = 63
_ZERO, _LARGEST = 128, 255
# Of inputs, hidden values and outputs. Rounding an output does far more harm than clipping it.
_UNCLIPPED, _HEADROOM = (0.999, 0.999, 0.995), 1.2


class Ranges:
    """Stands in for `layers.block`, and notes how large its input, hidden values and output get."""

    def __init__(self, stages: int) -> None:
        self._stages = stages
        self._seen: dict[str, list[Tensor]] = defaultdict(list)

    def __call__(self, weights: Weights, name: str, features: Tensor) -> Tensor:
        parts = torch.stack([features, *layers.branch(weights, name, features)])
        self._seen[name].append(parts[..., ::3, ::3].transpose(1, 2).flatten(2).abs())
        return features + parts[-1]

    def steps(self) -> dict[str, Tensor]:
        """For each kind of block, (stages, 3, channels): what an integer step stands for."""
        levels = [[_LARGEST - _ZERO], [_LARGEST], [_LARGEST - _ZERO]]
        steps = {}
        for name, calls in self._seen.items():
            by_stage = (torch.cat(calls[i :: self._stages], 2) for i in range(self._stages))
            ranges = torch.stack([_ranges(each.float()) for each in by_stage])
            steps[f"{name}_steps"] = (_HEADROOM * ranges + 1e-3) / ranges.new_tensor(levels)
        return steps


def _ranges(parts: Tensor) -> Tensor:
    return torch.stack([p.quantile(share, 1) for p, share in zip(parts, _UNCLIPPED, strict=True)])


def rehearsed(weights: Weights, name: str, features: Tensor) -> Tensor:
    """`layers.block` with its values rounded and clipped, for training."""
    given, hidden, out = weights[f"{name}_steps"][..., None, None]

    def whole(values: Tensor, zero: int) -> Tensor:
        values = values.clamp(-zero, _LARGEST - zero)
        return values + (values.round() - values).detach()

    first = weights[f"{name}_in"] * (given / hidden[:, None])
    second = weights[f"{name}_out"] * (hidden / out[:, None])
    bias = weights[f"{name}_bias"] / hidden.flatten()
    values = functional.conv2d(whole(features / given, _ZERO), first, bias, padding=1)
    values = functional.conv2d(whole(values, 0), second, padding=1)
    return torch.addcmul(features, whole(values, _ZERO), out)


def traced(weights: Weights, name: str, features: Tensor) -> Tensor:
    """`layers.block`, for tracing. ONNX Runtime rounds the filters when it loads the graph."""
    given, hidden, out = weights[f"{name}_steps"].unbind()
    first, first_step = _rounded(weights[f"{name}_in"], given)
    second, second_step = _rounded(weights[f"{name}_out"], hidden)
    bias = (weights[f"{name}_bias"] / first_step).round().to(torch.int32)
    added: Tensor = _Branch.apply(
        features, given, first, first_step / hidden, bias, second, second_step / out, out
    )
    return features + added


def _rounded(filters: Tensor, steps: Tensor) -> tuple[Tensor, Tensor]:
    """Whole filters for inputs that are counted in `steps`, and the step of each one's sum."""
    filters = filters * steps.reshape(-1, 1, 1)
    step = filters.abs().amax((1, 2, 3)) / _LARGEST_FILTER + 1e-12
    # Rounding running sums keeps each filter's answer to a flat area nearly exact.
    sums = (filters / step.reshape(-1, 1, 1, 1)).flatten(2).cumsum(2).round()
    whole = sums - functional.pad(sums, (1, 0))[..., :-1]
    return whole.reshape(filters.shape).to(torch.int8), step


class _Branch(torch.autograd.Function):
    """ONNX operators that PyTorch has no equal of; tracing needs only the result's shape."""

    @staticmethod
    def forward(_context: Any, features: Tensor, *_: Tensor) -> Tensor:
        return torch.zeros_like(features)

    @staticmethod
    def symbolic(graph: Any, features: Any, *numbers: Any) -> Any:
        given, first, first_gain, bias, second, second_gain, out = numbers

        def constant(value: Any, dtype: torch.dtype = torch.uint8) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value, dtype=dtype))

        def convolve(
            values: Any, zeros: tuple[int, int], filters: Any, gain: Any, *bias: Any
        ) -> Any:
            before, after = ((constant(1, torch.float32), constant(zero)) for zero in zeros)
            inputs = values, *before, filters, gain, constant(0, torch.int8), *after, *bias
            return graph.op("QLinearConv", *inputs, pads_i=[1] * 4)

        middle = graph.op("Expand", constant(_ZERO), graph.op("Shape", given))
        values = graph.op("QuantizeLinear", features, given, middle)
        # With zero at the bottom of its range, rounding the hidden values is their ReLU too.
        values = convolve(values, (_ZERO, 0), first, first_gain, bias)
        values = convolve(values, (0, _ZERO), second, second_gain)
        return graph.op("DequantizeLinear", values, out, middle).setType(features.type())

"""The weights of the networks. Filters are stacks of (copies, outputs, rows, columns, inputs)."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from unblur.core.arrays import Floats

Weights = Mapping[str, Tensor]


def random_filters(
    generator: torch.Generator, copies: int, outputs: int, side: int, inputs: int, gain: float
) -> Tensor:
    shape = (copies, outputs, side, side, inputs)
    return torch.randn(shape, generator=generator) * gain / math.sqrt(side * side * inputs)


def unstack(weights: Weights, network: str, dtype: torch.dtype) -> list[dict[str, Tensor]]:
    """The weights of each copy of a network, laid out as convolutions take them."""
    stacks = {
        name: (stack.permute(0, 1, 4, 2, 3) if stack.ndim == 5 else stack).to(dtype).unbind()
        for name, stack in weights.items()
        if name.startswith(network)
    }
    return [dict(zip(stacks, own, strict=True)) for own in zip(*stacks.values(), strict=True)]


def compact(weights: Weights) -> dict[str, Floats]:
    """As a model's file holds them: the filters in half precision."""
    return {
        name: value.detach().numpy().astype(np.float16 if value.ndim == 5 else np.float32)
        for name, value in weights.items()
    }

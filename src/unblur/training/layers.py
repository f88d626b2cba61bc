"""The networks of the cascade, as plain functions of their weights.

A stage is a small U-Net at a half and a quarter of the picture's size. Both scales keep their
features for the next stage. Grey pictures use the brightness part of the weights for colour.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from unblur.cascade.stages import DAMPINGS
from unblur.cascade.traits import TRAITS
from unblur.training.weights import Weights, random_filters

_STAGES = 4
_FINE, _COARSE = 48, 96
_HIDDEN = 32
# For each channel, in each cell of 2 by 2 pixels: three pictures and a mean in, three pictures out.
_INPUTS, _OUTPUTS = 13, 12

Block = Callable[[Weights, str, Tensor], Tensor]


def initial_weights(generator: torch.Generator) -> dict[str, Tensor]:
    """Untrained weights."""

    def filters(outputs: int, side: int, inputs: int, gain: float, stages: int = _STAGES) -> Tensor:
        return random_filters(generator, stages, outputs, side, inputs, gain)

    weights = {
        "stage_head": filters(_FINE, 3, 1 + 3 * _INPUTS, 1.2),
        "stage_down": filters(_COARSE, 2, _FINE, 0.7),
        "stage_up": filters(4 * _FINE, 1, _COARSE, 0.3),
        "stage_tail": filters(3 * _OUTPUTS, 3, _FINE, 0.01),
        "spread_head": filters(_HIDDEN, 3, _FINE, 1, stages=1),
        "spread_tail": filters(3 * 4, 3, _HIDDEN, 0.01, stages=1),
    }
    blocks = (
        ("stage_fine", _FINE, _STAGES),
        ("stage_coarse", _COARSE, _STAGES),
        ("spread", _HIDDEN, 1),
    )
    for name, width, stages in blocks:
        weights[f"{name}_in"] = filters(width, 3, width, 1.2, stages)
        weights[f"{name}_bias"] = torch.zeros(stages, width)
        weights[f"{name}_out"] = filters(width, 3, width, 0.3, stages)
    damping = torch.tensor([[[0.04, 0.01]], [[0.3, 0.05]]]).repeat(_STAGES, 1, 3, 1)
    damping[0] = torch.tensor([[[0.002, 0.03]], [[0.005, 0.2]]])
    damping[:, :, 1:] *= 5
    biases = torch.zeros(_STAGES, _FINE)
    return weights | {
        "traits": torch.randn(TRAITS, _HIDDEN, generator=generator) * 0.4,
        "traits_bias": torch.randn(_HIDDEN, generator=generator) * 0.4,
        "settings": torch.zeros(_STAGES, _HIDDEN, DAMPINGS + _FINE),
        "settings_bias": torch.cat([damping.flatten(1).log(), biases], 1)[:, None],
    }


def branch(weights: Weights, name: str, features: Tensor) -> tuple[Tensor, Tensor]:
    """A residual block's hidden values, and what it adds."""
    hidden = functional.conv2d(features, weights[f"{name}_in"], weights[f"{name}_bias"], padding=1)
    return hidden.relu_(), functional.conv2d(hidden, weights[f"{name}_out"], padding=1)


def block(weights: Weights, name: str, features: Tensor) -> Tensor:
    return features + branch(weights, name, features)[1]


def stage(
    weights: Weights,
    estimate: Tensor,
    bold: Tensor,
    wary: Tensor,
    coverage: Tensor,
    unit: Tensor,
    bent: Tensor,
    bias: Tensor,
    *memory: Tensor,
    block: Block = block,
) -> tuple[Tensor, Tensor, Tensor]:
    """One stage: a better estimate, and the features at both scales.

    It sees the estimate less its local mean and in units of the likely error. Only where the
    response is `bent` does it see brightness, which then says how near a pixel is to clipping.
    It decides how much of each correction a pixel takes, and adds one of its own.
    """
    channels = int(estimate.shape[1])
    head, unit = weights["stage_head"], unit[..., None]
    cells, bold, wary = (
        _by_channel(functional.pixel_unshuffle(planes, 2), channels)
        for planes in (estimate, bold, wary)
    )
    mean = functional.avg_pool2d(cells.mean(2), 3, 1, 1, count_include_pad=False)[:, :, None]
    seen = torch.cat([cells + bold - mean, bold, wary], 2) * (0.25 / unit)
    # Large values grow as their square root, so that a star looks like nothing new.
    seen = seen * torch.rsqrt(torch.sqrt(seen * seen + 1) / 16)
    seen = torch.cat([seen, (mean * bent[..., None]).clamp(-3, 3)], 2).flatten(1, 2)
    seen = torch.cat([2 - 2 * coverage[:, :, ::2, ::2], seen], 1)
    seen = seen.to(head.dtype, memory_format=torch.channels_last)

    fine = functional.conv2d(seen, head[:, : 1 + channels * _INPUTS], padding=1)
    if memory:
        fine = fine + memory[0]
    fine = fine + bias.to(head.dtype)
    coarse = functional.conv2d(fine, weights["stage_down"], stride=2)
    if memory:
        coarse = coarse + memory[1]
    coarse = block(weights, "stage_coarse", coarse)
    fine = fine + functional.pixel_shuffle(functional.conv2d(coarse, weights["stage_up"]), 2)
    fine = block(weights, "stage_fine", fine)

    out = functional.conv2d(fine, weights["stage_tail"][: channels * _OUTPUTS], padding=1)
    out = out.to(torch.float32, memory_format=torch.contiguous_format)
    own, take_bold, take_wary = _by_channel(out, channels).split(4, 2)
    cells = cells + own * unit + torch.sigmoid(take_bold) * bold + torch.sigmoid(take_wary) * wary
    return functional.pixel_shuffle(cells.flatten(1, 2), 2), fine, coarse


def spread(weights: Weights, features: Tensor, channels: int) -> Tensor:
    """The logarithm of each pixel's standard deviation, in units of the likely error."""
    hidden = functional.conv2d(features, weights["spread_head"], padding=1).abs()
    hidden = block(weights, "spread", torch.log(hidden + 0.3))
    out = functional.conv2d(hidden, weights["spread_tail"][: 4 * channels], padding=1)
    return functional.pixel_shuffle(out.float(), 2)


def _by_channel(planes: Tensor, channels: int) -> Tensor:
    return planes.reshape(planes.shape[0], channels, -1, planes.shape[2], planes.shape[3])

"""The stages of `blind.local.stages`: U-Nets from a half to a sixteenth of the picture's size."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from unblur.blind.local.stages import DAMPINGS, TRAITS
from unblur.training.weights import Weights, random_filters

STAGES = 3
WIDTHS = (48, 64, 64, 64)
INPUTS = 16

_OUTPUTS, _HIDDEN = 7, 32


def initial_weights(generator: torch.Generator) -> dict[str, Tensor]:
    """Untrained weights."""

    filters = partial(random_filters, generator, STAGES)
    weights = {
        "stage_head": filters(WIDTHS[0], 3, 4 * INPUTS, 1.2),
        "stage_tail": filters(4 * _OUTPUTS, 3, WIDTHS[0], 0.02),
    }
    for level, width in enumerate(WIDTHS):
        weights[f"stage_{level}_in"] = filters(width, 3, width, 1.2)
        weights[f"stage_{level}_bias"] = torch.zeros(STAGES, width)
        weights[f"stage_{level}_out"] = filters(width, 3, width, 0.3)
        if level:
            weights[f"stage_{level}_down"] = filters(width, 2, WIDTHS[level - 1], 1)
            weights[f"stage_{level}_up"] = filters(4 * WIDTHS[level - 1], 1, width, 0.4)
    damping = torch.tensor([0.003, 0.01, 0.01, 0.01, 0.05, 0.05]).log().repeat(STAGES, 1)
    biases = torch.zeros(STAGES, sum(WIDTHS[:2]))
    return weights | {
        "traits": torch.randn(TRAITS, _HIDDEN, generator=generator) * 0.5,
        "traits_bias": torch.randn(_HIDDEN, generator=generator) * 0.4,
        "settings": torch.zeros(STAGES, _HIDDEN, DAMPINGS + biases.shape[1]),
        "settings_bias": torch.cat([damping, biases], 1)[:, None],
    }


def stage(weights: Weights, seen: Tensor, bias: Tensor, *memory: Tensor) -> tuple[Tensor, ...]:
    """The outputs for each pixel, and the features that the next stage starts from."""
    dtype = weights["stage_head"].dtype
    cells = functional.pixel_unshuffle(seen.to(dtype), 2)
    cells = cells.contiguous(memory_format=torch.channels_last)
    biases = bias.to(dtype).split(WIDTHS[:2], 1)
    features = [functional.conv2d(cells, weights["stage_head"], padding=1)]
    for level in range(len(WIDTHS)):
        if level:
            down = weights[f"stage_{level}_down"]
            features.append(functional.conv2d(features[-1].relu(), down, stride=2))
        for added in (*biases[level : level + 1], *memory[level : level + 1]):
            features[level] = features[level] + added
    for level in reversed(range(len(WIDTHS))):
        name, own = f"stage_{level}", features[level]
        hidden = functional.conv2d(own, weights[f"{name}_in"], weights[f"{name}_bias"], padding=1)
        features[level] = own + functional.conv2d(hidden.relu_(), weights[f"{name}_out"], padding=1)
        if level:
            finer = functional.conv2d(features[level], weights[f"{name}_up"])
            features[level - 1] = features[level - 1] + functional.pixel_shuffle(finer, 2)
    outputs = functional.conv2d(features[0], weights["stage_tail"], padding=1)
    outputs = outputs.to(torch.float32, memory_format=torch.contiguous_format)
    return functional.pixel_shuffle(outputs, 2), *features[:3]

"""The cascade itself: data step, network, and again. Training and restoring both run this loop."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from array_api_compat import array_namespace

from unblur.cascade.data_step import DataStep
from unblur.core.arrays import Array

DAMPINGS = 12

Stage = Callable[..., tuple[Array, ...]]
"""(index, estimate, bold, wary, coverage, unit, bent, bias, *memory) -> (estimate, *memory)"""


class Step(NamedTuple):
    """The stabilised estimate after a stage, the size of its likely errors, and its features."""

    estimate: Array
    unit: Array
    features: Array


def run(step: DataStep, weights: Mapping[str, Array], stage: Stage) -> Iterator[Step]:
    """Run every stage of the model with these `weights` on the problem of `step`."""
    traits = step.problem.traits
    xp = array_namespace(traits)
    estimate, coverage = step.start(), step.coverage()
    batch, channels = estimate.shape[:2]
    level, blurred = traits[:, :1], traits[:, 1:2]

    # A small perceptron sets each stage's damping and biases; it adds to a rule of thumb.
    known = xp.concat([level.clip(-3.0, 2.5), traits[:, 1:]], axis=1)
    hidden = xp.tanh(known @ weights["traits"] + weights["traits_bias"])
    settings = hidden @ weights["settings"] + weights["settings_bias"]
    thumb = xp.exp(1.5 * level) * (blurred + 0.02)
    dampings = thumb * xp.exp(settings[..., :DAMPINGS])
    dampings = xp.reshape(dampings, (-1, batch, 2, 3, 2))[:, :, :, :channels]
    unit = xp.reshape(0.04 * xp.exp(level - 0.5 * blurred * (known[:, :1] - 1)), (batch, 1, 1, 1))
    bent = xp.reshape(traits[:, 5], (batch, 1, 1, 1))

    memory: list[Array] = []
    for index in range(settings.shape[0]):
        bold, wary = step.corrections(estimate, dampings[index], first=index == 0)
        bias = settings[index, :, DAMPINGS:, None, None]
        opponent, *memory = stage(
            index, step.to_opponent(estimate), bold, wary, coverage, unit, bent, bias, *memory
        )
        estimate = step.from_opponent(opponent)
        yield Step(estimate, unit, memory[0])

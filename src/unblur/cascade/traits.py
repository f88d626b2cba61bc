"""The few numbers that tell the networks what kind of problem they have before them."""

from typing import Any

import numpy as np

from unblur.core.arrays import Floats

TRAITS = 9


def describe(
    kernel: Floats,
    std: float,
    *,
    channels: int,
    bend: float,
    photograph: bool,
    correlation: float,
    doubt: float,
) -> Floats:
    """`std` is of stabilised noise. `doubt` is 0 for an exact kernel and 1 for a rough guess."""
    energy = float(np.sum(kernel**2))
    padded = np.pad(kernel, 1)
    detail = sum(float(np.sum(np.diff(padded, axis=axis) ** 2)) for axis in (0, 1))
    traits = [
        np.log(std / 0.02),
        np.clip(1.5 * (1 - energy), 0, 1),
        np.clip(np.log(energy) / 3 + 1, -1.2, 1),
        np.clip(np.log(detail / energy) / 1.5, -2, 1),
        channels == 3,
        np.log1p(bend) / 3.5,
        photograph,
        1.5 * correlation,
        1.5 * doubt,
    ]
    return np.array(traits, np.float32)


def are_photographs(traits: Any) -> bool:
    return bool(traits[:, 6].all())


def correlation_of(traits: Any) -> Any:
    """From (batch, TRAITS), as (batch, 1, 1, 1)."""
    return traits[:, 7, None, None, None] / 1.5


def doubt_of(traits: Any) -> Any:
    """From (batch, TRAITS), as (batch, 1, 1, 1)."""
    return traits[:, 8, None, None, None] / 1.5

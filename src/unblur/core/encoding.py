"""The sRGB transfer curve (IEC 61966-2-1), continued beyond 0..1 so that nothing is clipped."""

from typing import Literal, get_args

import numpy as np

from unblur.core.arrays import Floats

Encoding = Literal["linear", "srgb"]
ENCODINGS = get_args(Encoding)


def to_light(value: Floats) -> Floats:
    """Display-encoded values as linear light."""
    curved = ((np.maximum(value, 0.04045) + 0.055) / 1.055) ** 2.4
    return np.where(value <= 0.04045, value / 12.92, curved)


def to_srgb(light: Floats) -> Floats:
    """Linear light as display-encoded values."""
    curved = 1.055 * np.maximum(light, 0.0031308) ** (1 / 2.4) - 0.055
    return np.where(light <= 0.0031308, 12.92 * light, curved)

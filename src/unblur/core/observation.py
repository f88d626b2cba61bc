"""What every restoration method takes and returns."""

from dataclasses import dataclass

import numpy as np

from unblur.core.arrays import Floats, Mask
from unblur.core.encoding import Encoding
from unblur.core.noise import Noise


@dataclass(frozen=True)
class Blur:
    """One channel's blur over one frame: y = Σᵢ weights[i] · (kernels[i] ∗ x).

    `kernels` is (n, rows, columns); each sums to 1 and has its centre at index size // 2.
    `weights` is (n, height, width) and sums to 1 at each pixel; None stands for one uniform kernel.
    """

    kernels: Floats
    weights: Floats | None = None

    @classmethod
    def uniform(cls, kernel: Floats) -> Blur:
        return cls(np.asarray(kernel, np.float32)[None])


NO_BLUR = Blur.uniform(np.ones((1, 1)))


@dataclass(frozen=True)
class Observation:
    """A checked picture, or one tile of it, in working units.

    `pixels` is float32, finite and (channels, height, width); three channels are red, green and
    blue. With the linear encoding the whole picture's content spans about 0..1 and may reach far
    beyond; with sRGB, 0 is black and 1 is white. `blurs` has an entry for each channel. `valid` has
    the shape of `pixels` and is False where a pixel is missing and holds only a smooth filling.
    """

    pixels: Floats
    blurs: tuple[Blur, ...]
    valid: Mask | None = None
    encoding: Encoding = "linear"


@dataclass(frozen=True)
class Restoration:
    """A method's answer, in the shape, units and encoding of the observed pixels."""

    image: Floats
    noise: Noise
    std: Floats | None = None
    samples: Floats | None = None
    converged: bool = True

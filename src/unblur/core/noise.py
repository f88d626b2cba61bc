"""What the sensor did to a picture: measured once, then held for every tile."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Noise:
    """`Noise(std)` is white Gaussian noise, in the units of `Observation.pixels`."""

    std: float

"""A lens out of focus. Its disk leaves no thin trace for the edges to find, so it is tried whole."""

import numpy as np

from unblur.blind.evidence import Evidence
from unblur.blind.scene import Scene
from unblur.blind.support import reduce, widths
from unblur.core.arrays import Floats
from unblur.core.kernels import disk

_ROUND = 0.5
_FAVOUR = 0.01


def better_disk(scene: Scene, kernel: Floats, reach: int) -> Floats | None:
    """The disk that explains the scene as well as a roundish `kernel` does, if there is one."""
    short, long = widths(kernel)
    if short < max(_ROUND * long, 0.7):
        return None
    scale = min(3 / short, 1)
    evidence = Evidence(scene.sample(scale, 192, 2 * 192**2), 48)

    def surprise(tried: Floats) -> float:
        return evidence.mean(evidence.surprise(tried.astype(np.float32)))

    def best(radii: Floats) -> tuple[float, float]:
        return min(
            (surprise(disk(scale * r)), r) for r in np.unique(radii.clip(max=reach)).tolist()
        )

    # A disk's radius is twice its standard deviation, but the search tends to find too little.
    _, radius = best(short * np.geomspace(1.3, 4, 11))
    least, radius = best(radius * np.linspace(0.94, 1.06, 5))
    if least > surprise(reduce(kernel, scale)) + _FAVOUR:
        return None
    return disk(radius).astype(np.float32)

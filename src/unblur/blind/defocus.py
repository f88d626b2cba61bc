"""A lens out of focus. Edges tend to miss the rim of its disk, so disks are tried whole."""

import numpy as np

from unblur.blind.evidence import Evidence
from unblur.blind.scene import Scene
from unblur.blind.support import likeness, rescale, widths
from unblur.core.arrays import Floats
from unblur.core.kernels import disk, gaussian

_ROUND = 0.5
_FAVOUR = 0.01
_SYMMETRIC = 0.55


def better_disk(scene: Scene, kernel: Floats, reach: int) -> Floats | None:
    """The disk that explains the scene as well as a roundish `kernel` does, if there is one."""
    short, long = widths(kernel)
    if short < max(_ROUND * long, 0.7) or likeness(kernel, kernel[::-1, ::-1]) < _SYMMETRIC:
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
    _, radius = best(short * np.geomspace(1.65, 3.8, 11))
    least, radius = best(radius * np.linspace(0.94, 1.06, 5))
    # Any smooth blob flatters a soft picture. A true disk also has the right zeros in its spectrum.
    blobs = [gaussian(scale * radius * share) for share in (0.35, 0.45, 0.55)]
    if least > min(surprise(rescale(kernel, scale)) + _FAVOUR, *map(surprise, blobs)):
        return None
    return disk(radius).astype(np.float32)

"""A lens out of focus. Edges tend to miss the rim of its disk, so disks are tried whole.

The constants were fitted on training photographs under disks, Gaussians and shakes.
"""

import numpy as np

from unblur.blind.evidence import Evidence
from unblur.blind.scene import Scene
from unblur.blind.support import likeness, rescale, widths
from unblur.core.arrays import Floats
from unblur.core.kernels import disk

_ROUND, _SYMMETRIC = 0.25, 0.5
# A disk's radius is twice its standard deviation, but the search tends to find too little.
_RADII = np.geomspace(1.45, 4.7, 21)
# In nats a pixel: the least lead over other disks, and the most lag behind the search's kernel.
_LEAD, _LAG = 0.04, 0.22


def better_disk(scene: Scene, kernel: Floats, reach: int) -> Floats | None:
    """The disk that a roundish `kernel` stands for, if there is one.

    The evidence flatters any smooth blob, so the kernel's lead over a disk counts for little. A
    true disk leads those a tenth larger and smaller, whose spectra have zeros in the wrong places.
    """
    short, long = widths(kernel)
    if short < max(_ROUND * long, 0.7) or likeness(kernel, kernel[::-1, ::-1]) < _SYMMETRIC:
        return None
    scale = min(1.3 / short, 1)
    evidence = Evidence(scene.sample(scale, 160, 2 * 160**2), 48)

    def surprise(tried: Floats) -> float:
        return evidence.mean(evidence.surprise(tried.astype(np.float32)))

    def of_disk(radius: float) -> float:
        return surprise(disk(scale * radius))

    surprises = np.array([of_disk(radius) for radius in short * _RADII])
    dips = surprises[:-4] + surprises[4:] - 3 * surprises[2:-2]
    closer = short * _RADII[2 + dips.argmax()] * np.linspace(0.94, 1.04, 6)
    least, radius = min((of_disk(radius), radius) for radius in closer.clip(max=reach).tolist())
    lead = min(of_disk(0.9 * radius), of_disk(radius / 0.9)) - least
    lag = least - surprise(rescale(kernel, scale))
    return disk(radius).astype(np.float32) if lead > _LEAD and lag < _LAG else None

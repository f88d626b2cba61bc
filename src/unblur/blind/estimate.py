"""The blind estimate: a picture in, its kernel out, or the reason why it has none."""

from typing import NamedTuple

from unblur.blind import verdict
from unblur.blind.defocus import better_disk
from unblur.blind.pyramid import polish, search
from unblur.blind.scene import Scene
from unblur.blind.support import NO_KERNEL
from unblur.core.arrays import Floats
from unblur.core.observation import Observation
from unblur.core.progress import Progress, portion, silent

SMALLEST_PICTURE = 32

_REACH = 90
"""From a kernel's centroid to its frame: a blur of 150 pixels is seldom balanced about its middle."""


class BlurEstimate(NamedTuple):
    """A kernel with odd sides that sums to 1 and has its centroid within half a pixel of its centre.

    Where the picture is best left alone, the kernel is 1 × 1 and `reason` says why.
    """

    kernel: Floats
    reason: str | None = None


def estimate_blur(
    observation: Observation,
    *,
    size: int | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> BlurEstimate:
    """Find the one blur that spoiled a whole picture.

    Parameters
    ----------
    observation : Observation
        The picture. Its channels share the blur; its `blurs` are not read.
    size : int, optional
        The longest side that the kernel may have, of at most the picture's shorter side. By
        default the size is found, up to 150 pixels or two fifths of the shorter side.
    force : bool
        Give the best kernel even where removing it looks needless or harmful.
    progress : callable
        Is told the fraction done.

    Examples
    --------
    >>> import numpy as np
    >>> from unblur.core.observation import NO_BLUR
    >>> estimate_blur(Observation(np.zeros((1, 64, 64), np.float32), (NO_BLUR,))).reason
    'The picture has no edges to find a blur from.'
    """
    if size is not None and size < 1:
        raise ValueError(f"the kernel's size must be at least 1, not {size}")
    if size is not None and size < 3:
        return _left_alone(f"A kernel of size {size} has no room for a centred blur.")
    if min(observation.pixels.shape[1:]) < SMALLEST_PICTURE:
        return _left_alone(
            f"The picture is too small to find a blur in: that takes {SMALLEST_PICTURE} pixels a side."
        )
    scene = Scene(observation)
    if verdict.is_featureless(scene):
        return _left_alone(verdict.FEATURELESS)
    side = min(scene.shape)
    reach = (min(size, side) - 1) // 2 if size else min(_REACH, side // 5)
    kernel = search(scene, reach, portion(progress, 0, 0.4))
    disk = better_disk(scene, kernel, reach)
    kernel = kernel if disk is None else disk
    reason = verdict.objection(scene, kernel)
    progress(0.5)
    if reason not in (None, verdict.SHARP) and (dimmer := scene.away_from_lights()):
        other = search(dimmer, reach, portion(progress, 0.5, 0.7))
        if not verdict.objection(dimmer, other):
            scene, kernel, disk, reason = dimmer, other, None, None
    if disk is None and (force or not reason):
        kernel = polish(scene, kernel, reach)
    progress(1)
    if reason and (not force or kernel.size == 1):
        return _left_alone(reason)
    return BlurEstimate(kernel)


def _left_alone(reason: str) -> BlurEstimate:
    return BlurEstimate(NO_KERNEL.copy(), reason)

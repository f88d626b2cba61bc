"""The blind estimate: a picture in, its kernel out, or the reason why it has none."""

from typing import NamedTuple

from unblur.blind import verdict
from unblur.blind.pyramid import LARGEST, search
from unblur.blind.scene import Scene
from unblur.blind.support import NO_KERNEL, trim
from unblur.core.arrays import Floats
from unblur.core.observation import Observation
from unblur.core.progress import Progress, portion, silent

SMALLEST_PICTURE = 32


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
        The longest side that the kernel may have. By default the size is found, up to 150 pixels
        or two fifths of the picture's shorter side.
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
        return _left_alone("The picture has no edges to find a blur from.")
    kernel = trim(search(scene, size or LARGEST, portion(progress, 0, 0.9)))
    reason = (
        verdict.SHARP if kernel.size == 1 else None if force else verdict.object_to(scene, kernel)
    )
    progress(1)
    return _left_alone(reason) if reason else BlurEstimate(kernel)


def _left_alone(reason: str) -> BlurEstimate:
    return BlurEstimate(NO_KERNEL.copy(), reason)

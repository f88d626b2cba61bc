"""Small lamps draw the kernel in the picture, where they mislead the search by edges."""

import math

import numpy as np
from scipy import ndimage

from unblur.blind.scene import Scene
from unblur.blind.support import enlarge, likeness, prune, trim, widths
from unblur.core.arrays import Floats

_PIXELS = 400_000
_THICKEST = 9
_HEARD, _AGREEING = 12, 6


def common_streak(scene: Scene, reach: int) -> Floats | None:
    """The bent shape that most of the scene's thin bright marks share, if they share one."""
    scale = min(math.sqrt(_PIXELS / math.prod(scene.shape)), 1)
    view = scene.whole(scale)
    # Where there are lamps, some are clipped.
    marks = [] if view.trusted.all() else _marks(view.light[0], 2 * reach * scale)
    shared = [mark for mark in marks if sum(likeness(mark, m) > 0.8 for m in marks) >= _AGREEING]
    if not shared:
        return None
    # The smallest lamp leaves the thinnest streak, and squaring takes off some of its own width.
    streak = max(shared, key=lambda mark: np.sum(mark**2)) ** 2
    # Rows of windows, tiles or leaves repeat too, but as bars, dots and rings.
    if widths(streak)[0] < 0.9 or likeness(streak, streak[::-1, ::-1]) > 0.9:
        return None
    return trim(prune(enlarge(streak / streak.sum(), 1 / scale, reach), 0.1), reach)


def _marks(light: Floats, longest: float) -> list[Floats]:
    """The thin bright marks that stand out most from their surroundings, each summing to 1."""
    light = ndimage.gaussian_filter(light, 0.6)
    raised = ndimage.white_tophat(light, _THICKEST)
    outlines = raised > 0.15 * np.maximum(ndimage.maximum_filter(raised, 21), 0.3 * raised.max())
    labels, _ = ndimage.label(outlines, np.ones((3, 3)))
    ranked = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        own = labels[box] == label
        if not _THICKEST <= max(own.shape) <= longest:
            continue
        around = tuple(slice(max(span.start - 4, 0), span.stop + 4) for span in box)
        clutter = raised[around][labels[around] != label].mean()
        mark = raised[box] * own
        ranked.append((mark.max() / (clutter + 0.003 * raised.max()), mark / mark.sum()))
    ranked.sort(key=lambda entry: -entry[0])
    return [enlarge(mark, 1, math.ceil(longest)) for _, mark in ranked[:_HEARD]]

"""Print, drawings and charts: fine marks on a plain ground, which need a prior of their own."""

from functools import partial

import numpy as np
from scipy import ndimage

from unblur.blind.evidence import advantage
from unblur.blind.level import Level
from unblur.blind.pyramid import search
from unblur.blind.scene import Scene
from unblur.blind.sketches import Ground, Sketch, cartoon
from unblur.blind.spectra import slopes, squared
from unblur.blind.support import likeness
from unblur.core.arrays import Floats

_PAGE_LIKE = 0.1
_CLEARLY_BETTER, _BETTER, _ALIKE = 0.2, 0.05, 0.85
_BARE_PERCENTS = (5, 15, 1)


def better_kernel(scene: Scene, kernel: Floats, reach: int) -> Floats | None:
    """A kernel found with the prior for pages, if it is clearly better than `kernel`.

    How much bare paper shows through the blur is unknown, so a few amounts are tried.
    """
    lean = _lean(scene)
    if abs(lean) < _PAGE_LIKE:
        return None
    rivals = [
        search(scene, reach, partial(_inked, side=1 if lean > 0 else -1, bare=percent))
        for percent in _BARE_PERCENTS
    ]
    leads = [advantage(scene, rival, kernel) for rival in rivals]
    best = rivals[np.argmax(leads)]
    # To refine the kernel takes less proof than to replace it.
    needed = _BETTER if likeness(best, kernel) > _ALIKE else _CLEARLY_BETTER
    return best if max(leads) > needed else None


def _lean(scene: Scene) -> float:
    """The correlation of brightness with slope: negative for dark marks on a flat ground."""
    tiles = ndimage.gaussian_filter(scene.sample(1, 256, 2 * 256**2).light, 1, axes=(1, 2))
    marks = (tiles - _shading(tiles))[:, :-1, :-1]
    steep = np.sqrt(squared(slopes(tiles)))[:, :-1, :-1]
    steep -= steep.mean()
    return float(np.vdot(marks, steep) / (np.linalg.norm(marks) * np.linalg.norm(steep) + 1e-20))


def _shading(tiles: Floats) -> Floats:
    return ndimage.uniform_filter(tiles, max(min(tiles.shape[1:]) // 4, 3), axes=(1, 2))


def _inked(level: Level, kernel: Floats, side: int, bare: float) -> Sketch:
    picture = level.filled[level.inside]
    shading = _shading(picture)
    paper = shading + side * np.percentile(side * (picture - shading), bare)
    return cartoon(level, kernel, Ground(np.pad(paper, level.margins, "edge"), side))

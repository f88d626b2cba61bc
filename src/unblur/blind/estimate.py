"""The blind estimate: a picture in, its kernel out, or the reason why it has none."""

from collections.abc import Callable
from typing import NamedTuple

from unblur.blind import pages, verdict
from unblur.blind.defocus import better_disk
from unblur.blind.learned import PATIENCE, learned
from unblur.blind.poses import Shake
from unblur.blind.pyramid import polish, search
from unblur.blind.roll import find_shake, may_roll
from unblur.blind.scene import Scene
from unblur.blind.sketches import cartoon
from unblur.blind.streaks import common_streak
from unblur.blind.support import NO_KERNEL, likeness, typical_tap, widths
from unblur.blind.verdict import judge
from unblur.core.arrays import Floats
from unblur.core.observation import Observation
from unblur.core.progress import Progress, portion, silent

SMALLEST_PICTURE = 32
_PASSES = 4

_REACH = 90
"""From a kernel's centroid to its frame: a blur of 150 pixels is seldom evenly balanced."""

Finish = Callable[[Scene, Floats, int], Floats]
"""Improves a kernel of a scene, within a reach of its centre."""


class BlurEstimate(NamedTuple):
    """A kernel with odd sides that sums to 1, centred on the pixel nearest to its centroid.

    Where the picture is best left alone, the kernel is 1 × 1 and `reason` says why. Where the
    blur varies over the frame it is 1 × 1 too, and `shake` stands for it.
    """

    kernel: Floats
    reason: str | None = None
    shake: Shake | None = None


def estimate_blur(
    observation: Observation,
    *,
    size: int | None = None,
    kind: str = "auto",
    finish: Finish | None = None,
    progress: Progress = silent,
) -> BlurEstimate:
    """Find the blur that spoiled a whole picture.

    Parameters
    ----------
    observation : Observation
        The picture. Its channels share the blur; its `blurs` are not read.
    size : int, optional
        The longest side that the kernel may have, of at most the picture's shorter side. By
        default the size is found, up to 150 pixels or two fifths of the shorter side.
    kind : {"auto", "uniform", "varying"}
        "auto" chooses from the evidence. The others give the best blur of their kind, even where
        removing it looks needless or harmful.
    finish : callable, optional
        The last rounds of interleaving; by default those with the network.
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
            f"The picture is too small: finding a blur takes {SMALLEST_PICTURE} pixels a side."
        )
    scene = Scene(observation)
    if verdict.is_featureless(scene):
        return _left_alone(verdict.FEATURELESS)
    side = min(scene.shape)
    reach = (min(size, side) - 1) // 2 if size else min(_REACH, side // 5)
    found = _estimate(scene, reach, kind, finish or polish, progress)
    progress(1)
    return found


def _estimate(
    scene: Scene, reach: int, kind: str, finish: Finish, progress: Progress
) -> BlurEstimate:
    if kind == "varying":
        return BlurEstimate(NO_KERNEL.copy(), shake=find_shake(scene, reach, True, progress))
    kernel = search_by_edges(scene, reach, progress=portion(progress, 0, 0.4))
    force = kind == "uniform"
    if (disk := better_disk(scene, kernel, reach)) is not None:
        reason = judge(scene, disk).reason
        if reason != verdict.UNEXPLAINED:
            return _decided(disk, reason, force)
    rolls = not force and may_roll(scene, kernel, reach)
    if rolls and (shake := find_shake(scene, reach, False, portion(progress, 0.4, 0.9))):
        return BlurEstimate(NO_KERNEL.copy(), shake=shake)
    return _decided(*_choose(scene, kernel, reach, force, finish), force)


def search_by_edges(
    scene: Scene, reach: int, patient: bool = False, progress: Progress = silent
) -> Floats:
    """`pyramid.search` with the cartoon and the learned kernel step.

    A `patient` search finds more long tails, and more false ones.
    """
    return search(scene, reach, cartoon, progress, learned, PATIENCE, _PASSES if patient else 1)


def _choose(
    scene: Scene, kernel: Floats, reach: int, force: bool, finish: Finish
) -> tuple[Floats, str | None]:
    """The likeliest of the search's kernel and its rivals, and the objection to it if any."""
    best = judge(scene, kernel)
    if best.reason != verdict.SHARP and best.merit < verdict.SURE_MERIT:
        rival = judge(scene, search_by_edges(scene, reach, patient=True))
        if rival.reason == verdict.SHARP:
            # The doubted kernel was a dot with a faint tail, which the scene's straight lines lent.
            best = best._replace(reason=best.reason or verdict.UNEXPLAINED)
        else:
            refused = verdict.UNEXPLAINED in (best.reason, rival.reason)
            best = max(best, rival, key=lambda each: each.merit)
            # The better of two tries may be so by luck, which a long kernel cannot afford.
            if (
                refused
                and best.merit < verdict.SURE_MERIT
                and max(best.kernel.shape) > verdict.LONG
            ):
                best = best._replace(reason=best.reason or verdict.UNEXPLAINED)
    kernel, reason = best.kernel, best.reason
    # On a page the search takes letters into the kernel, which then covers an area, not a path.
    patchy = 1 / (kernel**2).sum() > 15 * widths(kernel)[1]
    if reason != verdict.SHARP and (reason or patchy):
        from_page = pages.better_kernel(scene, kernel, reach)
        if from_page is not None:
            kernel, reason = from_page, judge(scene, from_page).reason
    # Among lamps the search can settle on a spike in a haze: it takes their streaks for wires.
    if reason or kernel.max() > 4 * typical_tap(kernel):
        streak = common_streak(scene, reach)
        if streak is not None and (reason or likeness(streak, kernel) < 0.7):
            return streak, judge(scene, streak).reason and verdict.STREAKED
    return finish(scene, kernel, reach) if force or not reason else kernel, reason


def _decided(kernel: Floats, reason: str | None, force: bool) -> BlurEstimate:
    if reason and (not force or kernel.size == 1):
        return _left_alone(reason)
    return BlurEstimate(kernel)


def _left_alone(reason: str) -> BlurEstimate:
    return BlurEstimate(NO_KERNEL.copy(), reason)

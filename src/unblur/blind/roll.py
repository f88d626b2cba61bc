"""The search for a shake with roll: each patch of the scene has its own kernel, from one path.

The constants were fitted on training photographs under synthetic shakes.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from unblur.blind import refit, verdict
from unblur.blind.evidence import Evidence
from unblur.blind.learned import PATIENCE, Round, shipped
from unblur.blind.level import Level
from unblur.blind.poses import Projection, Shake, arm, cells_over
from unblur.blind.pyramid import rounds_at, scales
from unblur.blind.scene import Scene, View
from unblur.blind.sketches import Sketch, cartoon
from unblur.blind.support import NO_KERNEL, enlarge, rescale, typical_tap, widths
from unblur.core.arrays import Floats
from unblur.core.progress import Progress, silent

_SMALLEST_SCENE = 160
_PATCHES = 80
_SMALLEST_PATCH = 48
_PROJECTIONS = 40
# Past these sizes of the poses, finer scales cost much and add little.
_LONGEST, _MOST_ROLLS = 45, 25
# The least lead in nats a pixel, and the most likeness between kernels, that show a roll.
_HINT, _PROOF = (0.013, 0.988), (0.025, 0.925)


class Patches(NamedTuple):
    """A `view` of tiles all over the scene. Only their middles, at `places`, are `heard`."""

    view: View
    places: Floats
    heard: Floats

    @classmethod
    def of(cls, scene: Scene, scale: float, side: int) -> Patches:
        """For kernels of about `side`."""
        shape = scene.shape_at(scale)
        cells = cells_over(shape, _PATCHES * min(min(shape) / 300, 1))
        patch = np.minimum(np.floor_divide(shape, cells), max(_SMALLEST_PATCH, 3 * side // 2))
        corners = scene.spread(scale, tuple(patch), cells)
        margin = max(3 * side // 10, 4)
        tile = np.minimum(patch + 2 * margin, shape)
        starts = (corners - margin).clip(0, shape - tile)
        heard = np.zeros((len(corners), *tile), np.float32)
        for plane, (top, left) in zip(heard, corners - starts, strict=True):
            plane[top : top + patch[0], left : left + patch[1]] = 1
        places = (corners + (patch - shape) / 2) / arm(shape)
        return cls(scene.tiles(scale, tuple(tile), starts.tolist()), places, heard)


def may_roll(scene: Scene, kernel: Floats, reach: int) -> bool:
    """A quick look: whether a few rounds would draw the scene's best single kernel into a roll."""
    if min(scene.shape) < _SMALLEST_SCENE:
        return False
    scale = min(2.5 / max(widths(kernel)[1], min(scene.shape) / 400), 0.4)
    *_, last = _climb(scene, rescale(kernel, scale)[None], [scale, 1.5 * scale], reach, 0.35)
    return _rolls(*last, *_HINT)


def find_shake(scene: Scene, reach: int, force: bool, progress: Progress = silent) -> Shake | None:
    """The scene's shake if it shows a roll and removing it would do good; with `force`, always."""
    levels = _climb(scene, NO_KERNEL[None], scales(scene, reach), reach, PATIENCE)
    for patches, poses in levels:
        shake = Shake(poses, patches.view.scale, scene.shape)
        progress(shake.scale)
    if not force:
        kernels = Projection(poses.shape, patches.places).kernels(poses)
        seen = shake.scale * min(scene.shape) >= _SMALLEST_SCENE
        if not (seen and _rolls(patches, poses, *_PROOF)):
            return None
        if verdict.judge_view(patches.view, kernels, kernels[len(kernels) // 2]).reason:
            return None
    return shake


def _climb(
    scene: Scene, poses: Floats, pyramid: list[float], reach: int, patience: float
) -> Iterator[tuple[Patches, Floats]]:
    """The poses after each scale, from a start at the first."""
    for previous, scale in pairwise([pyramid[0], *pyramid]):
        start = enlarge(poses, scale / previous, math.ceil(scale * reach))
        if scale > previous and (max(start.shape) > _LONGEST or len(start) > _MOST_ROLLS):
            return
        patches = Patches.of(scene, scale, max(start.shape[1:]) + len(start) // 2)
        poses = _interleave(patches, start, rounds_at(int(patches.heard.sum()), patience))
        yield patches, poses


def _interleave(patches: Patches, poses: Floats, rounds: int) -> Floats:
    projection = Projection(poses.shape, patches.places)
    kernels = projection.kernels(poses)
    level = Level(patches.view, kernels)
    heard = np.pad(patches.heard, level.margins)

    def fit(level: Level, kernels: Floats, sketch: Sketch) -> Floats:
        nonlocal poses
        if problem := Round.of(level, kernels, sketch):
            edges = problem.mended(shipped)
            edges = edges._replace(trust=edges.trust * heard)
            poses = _refit(level, projection, poses, kernels, edges)
        return projection.kernels(poses)

    refit.interleave(level, kernels, cartoon, rounds, fit)
    return poses


def _refit(
    level: Level, projection: Projection, poses: Floats, kernels: Floats, edges: refit.Edges
) -> Floats:
    """The non-negative poses whose kernels best meet the normal equations of every patch."""
    frame = projection.frame
    wish, energy = edges.equations(level.frame, kernels)
    overlap = level.frame.window(energy, [side - 1 + side % 2 for side in frame.shape])
    evidence = overlap.sum(0).max() + 1e-6
    energy = np.maximum(frame.transfer(overlap).real, 0) / evidence
    wish = frame.transfer(level.frame.window(wish, projection.kernel_shape)) / evidence
    shares = overlap.max((1, 2), keepdims=True) / evidence
    price = 1.5 * shares * refit.penalty(frame, kernels, level.noise)
    sparsity = 2 * refit.sparsity(poses) * typical_tap(kernels) / typical_tap(poses)
    target = projection.gathered(wish + energy * frame.transfer(kernels)) - sparsity
    # At each frequency the patches add up to one small matrix between the rolls.
    shifts = projection.shifts.transpose(2, 3, 0, 1)
    matrices = shifts.conj().mT @ (shifts * (energy + price).transpose(1, 2, 0)[..., None])
    rate = 1 / (np.abs(matrices).sum(-1).max() + 1e-6)
    taps = np.s_[:, : poses.shape[1], : poses.shape[2]]

    def descend(ahead: Floats) -> Floats:
        columns = frame.spectrum(ahead).transpose(1, 2, 0)[..., None]
        return ahead + rate * (
            target - frame.planes((matrices @ columns)[..., 0].transpose(2, 0, 1))[taps]
        )

    fitted = refit.accelerated(descend, poses, _PROJECTIONS)
    return refit.tidy(poses, fitted, 0.043 if level.scale == 1 else 0.3)


def _rolls(patches: Patches, poses: Floats, lead: float, likeness: float) -> bool:
    """Whether the patches' kernels differ, and each suits its own patch better than the opposite.

    A uniform kernel would be an unfair rival, as the evidence also favours the smoother of two.
    """
    evidence = Evidence(patches.view)
    shares = evidence.shares.ravel()
    own = Projection(poses.shape, patches.places).kernels(poses)
    mean = np.tensordot(shares, own, 1)
    if np.linalg.norm(mean) >= likeness * shares @ np.linalg.norm(own, axis=(1, 2)):
        return False
    opposite = Projection(poses.shape, 2 * shares @ patches.places - patches.places).kernels(poses)
    return evidence.mean(evidence.surprise(opposite) - evidence.surprise(own)) > lead

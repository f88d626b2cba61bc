"""Pictures that are blurred only in part. Values run from 0 to 1, and channels come last."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from harness.cases import Case, recorded, to_bytes
from unblur.core import kernels
from unblur.core.arrays import Floats, Mask

_EXPOSURES = 41
_NOISE = 1


def overlap(found: Mask, true: Mask) -> float:
    """The pixels in both regions, as a share of those in either."""
    return np.count_nonzero(found & true) / np.count_nonzero(found | true)


def moving_objects(
    objects: Iterable[Floats], outlines: Iterable[Floats], scenes: Iterable[Floats]
) -> Iterator[Case]:
    """Each object, cut out, slides 9 to 19 pixels across a still scene, near one of the axes."""
    for seed, (picture, outline, scene) in enumerate(zip(objects, outlines, scenes, strict=False)):
        rng = np.random.default_rng(seed)
        turn = np.radians(rng.uniform(-20, 20) + (90 if seed % 2 else 0))
        travel = rng.uniform(9, 19) * np.array([np.sin(turn), np.cos(turn)])
        path = np.outer(np.linspace(-0.5, 0.5, _EXPOSURES), travel)
        cover = _stretched(outline, scene) > 0.5
        yield _laid_over(_stretched(picture, scene), cover, scene, kernels.trace(path), seed)


def made_up_objects(pictures: Sequence[Floats]) -> Iterator[Case]:
    """Blobs of one picture on another: for tuning, as they use no test picture.

    The blurs take turns: four straight movements, a curved one, a disk, then a panned and a
    defocused background. Every third blob has little contrast of its own.
    """
    for seed, scene in enumerate(pictures):
        rng = np.random.default_rng([1, seed])
        picture = _stretched(pictures[(seed + 7) % len(pictures)], scene)
        if seed % 3 == 0:
            picture = 0.3 * picture + 0.7 * picture.mean((0, 1))
        kind = seed % 8
        if kind == 4:
            kernel = kernels.shake(int(rng.integers(11, 22)), rng)
        elif kind in (5, 7):
            kernel = kernels.disk(rng.uniform(3, 7))
        else:
            kernel = kernels.motion(rng.uniform(7, 24), rng.uniform(0, 180))
        yield _laid_over(picture, _blob(scene.shape[:2], rng), scene, kernel, seed, kind > 5)


def blurred_boxes(pictures: Iterable[Floats]) -> Iterator[Case]:
    """As in Figure 6.2: a rectangle of a grey picture under one of eight box filters."""
    for seed, picture in enumerate(pictures):
        rng = np.random.default_rng(seed)
        kernel = np.full((1, 7 + 2 * (seed // 2 % 4)), 1.0)
        kernel = (kernel.T if seed % 2 else kernel) / kernel.size
        size = (np.array(picture.shape) * rng.uniform(0.45, 0.65, 2)).astype(int)
        top, left = rng.integers(picture.shape - size)
        region = np.zeros(picture.shape, bool)
        region[top : top + size[0], left : left + size[1]] = True
        blurred = np.where(region, ndimage.convolve(picture, kernel, mode="nearest"), picture)
        yield Case(recorded(blurred, _NOISE, seed), picture, kernel, region)


def _laid_over(
    picture: Floats, cover: Mask, scene: Floats, kernel: Floats, seed: int, behind: bool = False
) -> Case:
    """The covered part of a picture in front of a scene; the kernel blurs one of the two."""

    def smeared(planes: Floats) -> Floats:
        return ndimage.convolve(planes, kernel[..., None], mode="nearest")

    solid = cover[..., None].astype(float)
    sharp = np.where(solid, picture, scene)
    if behind:
        blurred, region = np.where(solid, picture, smeared(scene)), ~cover
    else:
        opacity = smeared(solid)
        blurred, region = smeared(solid * picture) + (1 - opacity) * scene, opacity[..., 0] > 0.5
    return Case(recorded(blurred, _NOISE, seed), sharp, kernel, region)


def _blob(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    places = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - rng.uniform(0.35, 0.65, (2, 1, 1))
    height = -np.sum((places / rng.uniform(0.6, 1.4, (2, 1, 1))) ** 2, 0)
    for width, share in ((40, 0.03), (8, rng.uniform(0, 0.006))):
        ripple = ndimage.gaussian_filter(rng.standard_normal(shape), width, truncate=3)
        height += share * ripple / ripple.std()
    return height > np.quantile(height, rng.uniform(0.65, 0.9))


def _stretched(picture: Floats, frame: Floats) -> Floats:
    size = frame.shape[1], frame.shape[0]
    return (
        np.asarray(Image.fromarray(to_bytes(picture)).resize(size, Image.Resampling.LANCZOS)) / 255
    )

"""The separate spots of light on a dark, even ground."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.tasks.kernel_cleaning import MAX_KERNEL

_CLEAR, _FAINTEST = 12, 3  # the least peak and the edge of a spot, in deviations of the noise
_DEPTH = 2e-4  # of the brightest peak: the edge where there is no noise
_MOST_PEAKS = 200
_RINGS = 48
_SMALL = 56  # a picture below this side may be all spot but for its border
_EIGHT = np.ones((3, 3), bool)


class Spot(NamedTuple):
    """`centre` is the centroid, and `reach` how far the spot extends from it on each axis."""

    number: int
    centre: Floats
    reach: Floats
    flux: float


class Field(NamedTuple):
    """`light` has no background or hot pixels. `owners` numbers the spots; other light is −1.

    `faults` counts the spots that were left out, by cause.
    """

    light: Floats
    noise: float
    owners: NDArray[np.int32]
    spots: list[Spot]
    faults: Counter[str]


def find_spots(plane: Floats, clipped: Mask) -> Field:
    """NaN marks a missing pixel."""
    missing = np.isnan(plane)
    ground = ~missing
    if max(plane.shape) < _SMALL:
        ground[2:-2, 2:-2] = False
        ground = ground if ground.any() else ~missing
    light = np.where(missing, 0, plane - _background(plane, ground)).astype(np.float32)
    noise = deviation(light[ground])
    hot = _hot(light, noise)
    light[hot] = ndimage.median_filter(light, 3)[hot] if hot.any() else 0
    clipped = clipped & ~hot
    smooth = ndimage.gaussian_filter(light, 1)
    unit = max(deviation(smooth[ground]), _DEPTH * float(smooth.max()) / _FAINTEST, 1e-30)
    # Wider smoothing follows a trail where it is faint.
    wide = ndimage.gaussian_filter(np.minimum(smooth, 2 * _FAINTEST * unit), 2)
    lit = (smooth > _FAINTEST * unit) | (
        wide > _FAINTEST * max(deviation(wide[ground]), 0.4 * unit)
    )
    blobs, _ = ndimage.label(ndimage.binary_dilation(lit, _EIGHT), _EIGHT)
    boxes = ndimage.find_objects(blobs)

    # Beside a clipped light, what is a hundred times fainter is its ghost or flare.
    least = max(_CLEAR * unit, 0.01 * float(smooth[clipped].max(initial=0)))
    peaks = np.argwhere((smooth > least) & (smooth == ndimage.maximum_filter(smooth, 3)))
    significant = np.unique(blobs[smooth > 2 * _FAINTEST * unit])
    owners = -np.isin(blobs, significant[significant > 0]).astype(np.int32)
    spots: list[Spot] = []
    faults: Counter[str] = Counter()
    number = 0
    for peak in peaks[np.argsort(-smooth[*peaks.T])]:
        if owners[*peak] > 0:
            continue
        if (number := number + 1) > _MOST_PEAKS:
            break
        box, radius = boxes[blobs[*peak] - 1], _gap(smooth, peak)
        if radius:
            box = _around(peak, radius)
        corner = np.array([span.start for span in box])
        own = (blobs[box] == blobs[*peak]) & (owners[box] <= 0)
        if radius:
            own &= _distances(own.shape, peak - corner) <= radius
        owners[box][own] = number
        places, values = np.argwhere(own) + corner, light[box][own].clip(0)
        bright = places[values > 0.05 * values.max()]
        if clipped[box][own].any():
            faults["saturated"] += 1
        elif missing[box][own].any():
            faults["on missing pixels"] += 1
        elif not len(bright) or not (bright.all() and (bright + 1 < plane.shape).all()):
            faults["cut by the picture's edge"] += 1
        elif np.ptp(places, axis=0).max() >= MAX_KERNEL:
            faults[f"over {MAX_KERNEL} pixels long"] += 1
        else:
            centre = np.average(places, 0, values)
            spots.append(Spot(number, centre, abs(places - centre).max(0), float(values.sum())))
    return Field(light, noise, owners, spots, faults)


def deviation(values: Floats) -> float:
    """The standard deviation of the bulk of the values. A floor at black does not hide it."""
    sample = values.ravel()[:: values.size // 200_000 | 1]
    below, above = np.diff(np.quantile(sample, [0.25, 0.5, 0.75]))
    return float(below if below > 0.1 * above else above) / 0.6745


def _background(plane: Floats, ground: Mask) -> Floats:
    """A quadratic surface through the pixels that stand out least."""
    step = max(int(np.sqrt(plane.size / 40_000)), 1)
    down, across = (np.vander(np.linspace(-1, 1, side), 3, True) for side in plane.shape)
    # In a small picture, a curved surface would follow the wings of a spot.
    kept = np.add.outer(range(3), range(3)) <= (2 if min(plane.shape) >= 2 * _SMALL else 0)
    values = plane[::step, ::step].ravel()
    known = ground[::step, ::step].ravel()
    if not known.any():
        return np.asarray(np.median(plane[ground]))
    terms, values = np.kron(down[::step], across[::step])[known][:, kept.ravel()], values[known]
    surface = np.zeros((3, 3))
    residual: Floats = values - np.median(values)
    for _ in range(5):
        calm = abs(residual - np.median(residual)) <= 2.5 * deviation(residual)
        calm |= not calm.any()
        surface[kept] = np.linalg.lstsq(terms[calm], values[calm])[0]
        residual = values - terms @ surface[kept]
    return down @ surface @ across.T


def _hot(light: Floats, noise: float) -> Mask:
    """Single pixels that stand higher above their eight neighbours than any optics allow."""
    around = 9 * ndimage.uniform_filter(light, 3) - light
    return (light > 5 * noise) & (around < 0.15 * light + np.minimum(8 * noise, 0.5 * light))


def _gap(smooth: Floats, peak: NDArray[np.int64]) -> int:
    """The radius at which a peak's wings meet a neighbour's, or 0.

    A trail also leads to further peaks, but it leaves most of a ring around this one dark.
    """
    box = _around(peak, _RINGS)
    near = smooth[box] / smooth[*peak]
    rings = _distances(near.shape, peak - [span.start for span in box]).round().astype(int)
    highest = np.zeros(rings.max() + 1)
    np.maximum.at(highest, rings.ravel(), near.ravel())
    highest = highest[:_RINGS]
    (risen,) = np.nonzero(highest > 1.5 * np.minimum.accumulate(highest) + 0.02)
    if not risen.size:
        return 0
    radius = int(highest[: risen[0]].argmin())
    wings = np.quantile(near[rings == radius], 0.3)
    return radius if 0.1 * highest[radius] < wings and highest[radius] < 0.15 else 0


def _around(place: NDArray[np.int64], radius: int) -> tuple[slice, ...]:
    return tuple(slice(max(at - radius, 0), at + radius + 1) for at in place)


def _distances(shape: tuple[int, ...], place: NDArray[np.int64]) -> Floats:
    return np.hypot(np.arange(shape[0])[:, None] - place[0], np.arange(shape[1]) - place[1])

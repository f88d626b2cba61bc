"""The one shape that the spots of a field share."""

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.tasks.kernel_cleaning import MAX_KERNEL, trimmed
from unblur.tasks.spots import Field, Spot

_ALIKE = 0.15  # the root-mean-square difference of two spots beyond their noise, over their own
_PIXELS = 4_000_000  # of all the spots that are compared
_MARGIN = 6


def average_spots(field: Field) -> tuple[Floats, int]:
    """The kernel, and how many spots agreed on it."""
    spots = sorted(field.spots, key=lambda spot: -spot.flux)
    spots = [spot for spot in spots if spot.flux > 0.005 * spots[0].flux]
    spots = spots[: max(_PIXELS // int(np.prod(2 * _reach(spots[:1]) + 1)), 1)]
    model, alike = _typical(field, spots)
    reach = _reach([model])
    centred, known = _cut(field, model, model.centre, reach)
    whole, _ = _cut(field, model, model.centre.round(), reach)
    # A trail as thin as a pixel rings when it is moved by part of one, so it stays on its grid.
    ringing = (whole.clip(max=0) - centred.clip(max=0)).sum() > 0.01 * model.flux
    offset = (model.centre.round() - model.centre) * ringing
    template = (whole if ringing else centred) * known / model.flux
    cuts = [_matched(field, spot, spot.centre + offset, template) for spot in alike]
    values, seen, gains = map(np.array, zip(*cuts, strict=True))
    gains = gains[:, None, None]
    if len(alike) > 2:
        usual = np.ma.median(np.ma.array(values / gains, mask=~seen), 0).filled(0)
        allowed = 5 * field.noise + gains * (0.3 * ndimage.maximum_filter(abs(usual), 3))
        seen &= abs(values - gains * usual) <= allowed + gains * 1e-3 * usual.max()
    weight = (seen * gains**2).sum(0)
    mean = (seen * gains * values).sum(0) / np.where(weight > 0, weight, 1)
    kernel = mean.clip(0) * _support(mean, field.noise / np.linalg.norm(gains))
    return trimmed(kernel[None] / kernel.sum())[0], len(alike)


def _reach(spots: list[Spot]) -> np.ndarray:
    reach = np.median([spot.reach for spot in spots], 0)
    return np.minimum(np.ceil(1.25 * reach).astype(int) + 2, MAX_KERNEL // 2)


def _typical(field: Field, spots: list[Spot]) -> tuple[Spot, list[Spot]]:
    """A spot that many resemble, and those. Galaxies, pairs and clumps each have their own shape.

    Of groups that are about as well attested, the sharpest is taken for the points.
    """
    reach = _reach(spots[:9])
    cuts = np.array([np.multiply(*_cut(field, spot, spot.centre, reach)) for spot in spots])
    # Smoothed, they differ little by noise and by where they fell between the pixels.
    cuts = ndimage.gaussian_filter(cuts, (0, 0.7, 0.7)).reshape(len(spots), -1)
    norms = np.linalg.norm(cuts, axis=1) + 1e-30
    doubt = 0.17 * field.noise**2 * cuts.shape[1] / norms**2
    misfit = 1 - (cuts @ cuts.T / np.outer(norms, norms)) ** 2
    alike = misfit < _ALIKE**2 + np.minimum(np.add.outer(doubt, doubt), 0.1)
    fluxes = np.array([spot.flux for spot in spots])
    votes = alike @ np.sqrt(fluxes)
    sharpest = np.argmax((votes > 0.5 * votes.max()) * norms / fluxes * (1 - doubt.clip(0, 0.9)))
    # The spots come brightest first.
    model = int(np.argmax(alike[sharpest] & (votes >= 0.8 * votes[sharpest])))
    return spots[model], [spot for spot, chosen in zip(spots, alike[model], strict=True) if chosen]


def _matched(field: Field, spot: Spot, at: Floats, template: Floats) -> tuple[Floats, Mask, float]:
    """A spot moved onto the template by least squares, where it is known, and its gain."""
    terms = np.stack([template, *np.gradient(template)], -1)
    for _ in range(4):
        values, known = _cut(field, spot, at, np.array(template.shape) // 2)
        gain, *slopes = np.linalg.lstsq(terms[known], values[known])[0]
        gain = max(gain, 1e-3 * spot.flux)
        at = at - 0.8 * np.clip(np.array(slopes) / gain, -1, 1)
    return values, known, float(gain)


def _cut(field: Field, spot: Spot, centre: Floats, reach: np.ndarray) -> tuple[Floats, Mask]:
    """The light about a centre, less the level around it, and where no other spot's is."""
    whole = centre.round().astype(int)
    spans = [np.arange(-n, n + 1) + at for at, n in zip(whole, reach + _MARGIN, strict=True)]
    held = [span.clip(0, side - 1) for span, side in zip(spans, field.light.shape, strict=True)]
    light, owners = field.light[np.ix_(*held)].astype(np.float64), field.owners[np.ix_(*held)]
    inside = np.outer(held[0] == spans[0], held[1] == spans[1])
    known = inside & ((owners == 0) | (owners == spot.number))
    ground = inside & (owners == 0)
    ground[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN] = False
    if ground.sum() > 50:
        light -= np.median(light[ground])
    moved = ndimage.shift(light * known, whole - centre, order=5, mode="nearest")
    inner = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return moved[inner], known[inner]


def _support(mean: Floats, noise: float) -> Mask:
    """Where the light stands clear of the noise, at a fine scale or, in the wings, a coarse one."""
    smooth = ndimage.gaussian_filter(mean, 1)
    fine = max(0.28 * noise, 2e-5 * smooth.max())
    wide = ndimage.gaussian_filter(np.minimum(smooth, 4 * fine), 2)
    parts, _ = ndimage.label((smooth > 3 * fine) | (wide > 2 * fine), np.ones((3, 3)))
    return np.isin(parts, parts[smooth >= min(6 * fine, smooth.max())]) & (parts > 0)

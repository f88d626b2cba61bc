"""The red and blue strokes that were painted on a copy of a photograph."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from unblur.core.arrays import Floats, Mask
from unblur.core.resampling import at_most, resized
from unblur.files import exif
from unblur.files.picture import Picture

# What editors offer as red, and as blue.
_REDS = ((255, 0, 0), (237, 28, 36), (255, 59, 48), (180, 0, 0))
_BLUES = ((0, 0, 255), (63, 72, 204), (0, 122, 255), (0, 162, 232), (0, 0, 150))
_COMPARED = 3_000_000  # pixels
_THUMBNAIL = (48, 48)
_LEAST_OPACITY, _LEAST_CHANGE = 0.18, 0.1


def find_strokes(photograph: Picture, marks: Picture) -> tuple[Mask, Mask]:
    """Where the photograph was painted red, and where blue.

    `marks` is a copy of any size or orientation, or the strokes alone on a clear or plain ground.
    A stroke is a change towards its colour, so the photograph's own reds and blues are none.
    """
    if marks.stack or marks.colour != "rgb":
        raise ValueError("the marks must be one RGB picture, to hold red and blue strokes")
    painted = _colours(marks, at_most(marks.size, _COMPARED))
    usual = np.median(painted[:, ::3, ::3], (1, 2), keepdims=True)
    thumbnail = _colours(photograph, _THUMBNAIL).mean(0)
    likeness, copy = max(
        ((_likeness(thumbnail, turned), turned) for turned in _turns(painted, photograph)),
        key=lambda pair: pair[0],
        default=(0.0, painted),
    )
    if likeness > 0.5:
        painted, ground = copy, _matched(_colours(photograph, copy.shape[1:]), copy)
    elif np.mean(abs(painted - usual).max(0) < 0.04) > 0.5:
        painted, ground = _upright(painted, photograph), usual
    else:
        raise ValueError("the marks are neither on a whole copy of the photograph nor on a layer")
    strokes = _strokes(painted, np.broadcast_to(ground, painted.shape))
    for name, stroke in zip(("red", "blue"), strokes, strict=True):
        if not stroke.any():
            raise ValueError(f"the marks have no {name} stroke; each layer needs some")
    red, blue = (resized(stroke, photograph.size) > 0.3 for stroke in strokes)
    return red, blue


def _colours(picture: Picture, frame: tuple[int, ...]) -> Floats:
    """(3, height, width) from 0 to 1. What is transparent shows grey."""
    values = np.nan_to_num(np.atleast_3d(picture.fractions()), copy=False, posinf=1, neginf=0)
    if picture.colour == "cmyk":
        values = (1 - values[..., :3]) * (1 - values[..., 3:])
    if picture.alpha is not None:
        opacity = np.float32(1 / (picture.white or 1)) * picture.alpha[..., None]
        values = values * (1 if picture.storage.get("premultiplied") else opacity)
        values += (1 - opacity) / 2
    return np.array([resized(values[..., n % values.shape[2]], frame) for n in range(3)])


def _fits(frame: tuple[int, ...], photograph: Picture) -> bool:
    """Whether a frame has the photograph's proportions, as far as whole pixels allow."""
    height, width = photograph.size
    return abs(frame[0] * width - frame[1] * height) <= 2 * (height + width)


def _turns(planes: Floats, photograph: Picture) -> list[Floats]:
    """Editors apply an orientation tag or not, and keep it or not."""
    turned = [np.rot90(each, n, (1, 2)) for each in (planes, planes[..., ::-1]) for n in range(4)]
    return [each for each in turned if _fits(each.shape[1:], photograph)]


def _likeness(thumbnail: Floats, planes: Floats) -> float:
    other = resized(planes[1], _THUMBNAIL) + resized(planes[0] + planes[2], _THUMBNAIL)
    one, two = thumbnail - thumbnail.mean(), other - other.mean()
    return float(np.sum(one * two) / (np.linalg.norm(one) * np.linalg.norm(two) + 1e-9))


def _upright(planes: Floats, photograph: Picture) -> Floats:
    """A layer of strokes shows nothing to turn it by but its proportions."""
    if not _fits(planes.shape[1:], photograph):
        planes = exif.upright(replace(photograph, pixels=planes, axes="CYX", alpha=None)).pixels
    if not _fits(planes.shape[1:], photograph):
        height, width = photograph.size
        raise ValueError(f"the marks do not have the photograph's shape, {height} × {width}")
    return planes


def _matched(original: Floats, copy: Floats) -> Floats:
    """The original in the copy's colours, which an editor may have taken to another profile."""

    def terms(planes: Floats) -> Floats:
        return np.concatenate([planes, np.sqrt(planes.clip(0)), np.ones_like(planes[:1])])

    step = original[0].size // 20_000 | 1
    inputs = terms(original.reshape(3, -1)[:, ::step]).T.astype(np.float64)
    changes = (copy - original).reshape(3, -1)[:, ::step].T
    mixing = np.zeros((inputs.shape[1], 3))
    for _ in range(4):
        misfit = abs(changes - inputs @ mixing).max(1)
        bare = misfit <= 3 * np.median(misfit)
        normal = inputs[bare].T @ inputs[bare] + 1e-5 * len(inputs) * np.eye(len(mixing))
        mixing = np.linalg.solve(normal, inputs[bare].T @ changes[bare])
    return original + np.tensordot(mixing.T.astype(np.float32), terms(original), 1)


def _strokes(painted: Floats, ground: Floats) -> tuple[Mask, Mask]:
    """The pixels that are the ground with a red paint laid over it, and those with a blue."""
    change = painted - ground
    least: Floats | float = _LEAST_CHANGE
    if np.mean(abs(change).max(0) > 1e-3) > 0.4:
        # JPEG and resizing ripple at edges, and let colours bleed across them.
        change, ground = (ndimage.gaussian_filter(each, (0, 1, 1)) for each in (change, ground))
        tints = ground - ground.mean(0)
        least += 0.3 * ndimage.morphological_gradient(tints, (1, 5, 5)).max(0)
    changed = np.linalg.norm(change, axis=0) > least
    change, ground = change[:, changed], ground[:, changed]
    misfits, distances = [], []
    for paint in np.array([*_REDS, *_BLUES], np.float32) / 255:
        towards = paint[:, None] - ground
        opacity = (change * towards).sum(0) / ((towards**2).sum(0) + 1e-6)
        misfit = np.linalg.norm(change - opacity.clip(max=1.1) * towards, axis=0)
        misfits.append(np.where(opacity > _LEAST_OPACITY, misfit, np.inf))
        distances.append(np.linalg.norm(change - towards, axis=0))
    explained = np.min(misfits, 0) < 0.35 * np.linalg.norm(change, axis=0)
    reddish = np.argmin(misfits, 0) < len(_REDS)
    # One red laid over another can be a small step towards blue.
    explained &= (np.min(distances, 0) > 0.2) | (reddish == (np.argmin(distances, 0) < len(_REDS)))
    red, blue = np.zeros((2, *changed.shape), bool)
    red[changed], blue[changed] = explained & reddish, explained & ~reddish
    # The rim of a stroke can have stray pixels of the other colour.
    majority = ndimage.uniform_filter(red.astype(np.float32) - blue, 5)
    return red & (majority > 0), blue & (majority < 0)

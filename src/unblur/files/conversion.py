"""Fitting a picture's values to what a format can store, with an account of what that costs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unblur.core.encoding import to_srgb
from unblur.files.formats import FITS, RAW, TIFF, Format
from unblur.files.picture import ICC, Picture, full_scale

_STRIP = 1 << 18  # pixels converted at a time, so that no second float copy is ever held
_OVERSHOOT = 1.25  # how far past 1 a restored picture on a 0..1 scale may widely reach


@dataclass
class Account:
    """What writing changed: sentences for the user, and the number of pixels clipped."""

    notes: list[str] = field(default_factory=list)
    clipped: int = 0


def check_fit(picture: Picture, kind: Format, dtype: np.dtype[Any] | None = None) -> None:
    """Refuse a picture that the format could not hold without losing planes or its values."""
    if picture.others and kind is not TIFF:
        raise ValueError(f"{kind.name} holds one picture, not {1 + len(picture.others)}; use .tif")
    if dtype is not None and dtype.kind not in "uif":
        raise ValueError(f"dtype must be an integer or float type, not {dtype}")
    if not kind.types:
        return
    if picture.stack:
        raise ValueError(f"{kind.name} holds one plane, not {np.prod(picture.stack)}; use .tif")
    if picture.colour not in kind.colours:
        raise ValueError(f"{kind.name} cannot hold {picture.colour}, only grey and RGB; use .tif")
    if max(picture.size) > kind.longest_side:
        raise ValueError(f"{kind.name} holds {kind.longest_side:,} pixels a side at most; use .tif")
    if dtype is not None and dtype.name not in kind.types:
        raise ValueError(
            f"{kind.name} cannot hold {dtype}, only {' or '.join(kind.types)}; use .tif"
        )
    _scale(picture, kind, _stored_type(picture, kind, dtype), dtype is not None)


def convert(
    picture: Picture, kind: Format, dtype: np.dtype[Any] | None, account: Account
) -> Picture:
    """The picture in the type that will be stored."""
    source, target = _source_type(picture), _stored_type(picture, kind, dtype)
    if dtype is None and target != source and (picture.format or source.kind != "f"):
        account.notes.append(f"{kind.name} cannot hold {source}: values are reduced to {target}.")
    picture = replace(picture, storage={"dtype": source} | picture.storage)
    if picture.alpha is not None:
        picture = _fit_alpha(picture, kind, account)
    alpha = picture.alpha
    if target.kind == "f":
        alpha = None if alpha is None else alpha.astype(target)
        return replace(picture, pixels=picture.pixels.astype(target, copy=False), alpha=alpha)

    scale = _scale(picture, kind, target, dtype is not None)
    packed = kind is TIFF and target == source and "bits" in picture.storage
    ceiling = picture.white if packed and picture.white else np.iinfo(target).max
    # Linear light in 8 bits would leave the shadows a handful of levels.
    curve = picture.format == RAW.name and target == np.uint8
    pixels, clipped, missing = _round(picture, target, scale, ceiling, curve)
    if kind is FITS and dtype is None and (clipped or missing):
        account.notes.append(f"The result overflows {target}, so it is stored as float32.")
        return replace(picture, pixels=picture.pixels.astype(np.float32))
    account.clipped += clipped
    if missing:
        account.notes.append(f"{missing:,} missing pixels are stored as 0.")
    if alpha is not None:
        alpha = _round(Picture(alpha), target, scale, ceiling, curve=False)[0]
    metadata = {
        name: item for name, item in picture.metadata.items() if not (curve and name == ICC)
    }
    return replace(picture, pixels=pixels, alpha=alpha, metadata=metadata)


def _source_type(picture: Picture) -> np.dtype[Any]:
    return np.dtype(picture.storage.get("dtype", picture.pixels.dtype).name)


def _stored_type(picture: Picture, kind: Format, dtype: np.dtype[Any] | None) -> np.dtype[Any]:
    wanted = _source_type(picture) if dtype is None else dtype
    if kind.types and wanted.name not in kind.types:
        return np.dtype(kind.types[-1])
    return np.dtype(np.float32) if kind is FITS and wanted == np.float16 else wanted


def _scale(picture: Picture, kind: Format, target: np.dtype[Any], asked: bool) -> float:
    """The factor that takes the picture's units to those of an integer type."""
    source, white = _source_type(picture), full_scale(target)
    if white is None or (source == target and not kind.types):
        return 1.0
    if picture.white:
        return white / picture.white
    if source == target:
        return 1.0
    values = picture.pixels.ravel()[:: 1 + picture.pixels.size // _STRIP]
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [1, 99]) if values.size else (0, 0)
    if source.kind == "f" and low >= 1 - _OVERSHOOT and high <= _OVERSHOOT:
        return white
    if asked or (source.kind != "f" and low >= 0 and high <= white):
        return 1.0
    raise ValueError(
        f"{kind.name} needs to know which value is white, and these {source} values span "
        f"{values.min():.4g} to {values.max():.4g}; use .tif, or choose a depth to store them "
        "unscaled (in Python: like= or dtype=)"
    )


def _round(
    picture: Picture, target: np.dtype[Any], scale: float, ceiling: float, curve: bool
) -> tuple[NDArray[Any], int, int]:
    """The pixels as integers, and how many were clipped and how many missing."""
    if picture.pixels.dtype == target and scale == 1 and picture.pixels.max() <= ceiling:
        return picture.pixels, 0, 0
    floor = np.iinfo(target).min
    if ceiling > 2**53:
        ceiling = np.nextafter(float(ceiling), 0)
    stored = np.empty(picture.pixels.shape, target)
    clipped = missing = 0
    height, width = picture.size
    step = 1 + _STRIP // width
    for plane in np.ndindex(picture.stack):
        for top in range(0, height, step):
            strip = (*plane, slice(top, top + step))
            values = np.atleast_3d(picture.pixels[strip]) * np.float64(scale)
            values = np.rint(to_srgb(values / ceiling) * ceiling if curve else values)
            clipped += int(((values < floor) | (values > ceiling)).any(-1).sum())
            unknown = np.isnan(values)
            if unknown.any():
                missing += int(unknown.any(-1).sum())
                values[unknown] = 0
            stored[strip] = values.clip(floor, ceiling).reshape(stored[strip].shape)
    return stored, clipped, missing


def _fit_alpha(picture: Picture, kind: Format, account: Account) -> Picture:
    assert picture.alpha is not None
    white = picture.white or 1.0
    premultiplied = picture.storage.get("premultiplied") and kind is not TIFF
    if kind.alpha and not premultiplied:
        return picture
    if (picture.alpha == white).all():
        return picture if kind.alpha else replace(picture, alpha=None)
    opacity = picture.alpha / np.float32(white)
    opacity = opacity[..., None] if picture.channel_axis else opacity
    pixels = picture.pixels / np.where(opacity > 0, opacity, 1) if premultiplied else picture.pixels
    if kind.alpha:
        return replace(picture, pixels=pixels)
    if not kind.types:
        account.notes.append(f"{kind.name} cannot hold transparency.")
        return replace(picture, pixels=pixels, alpha=None)
    # Merely dropping alpha would bring to light whatever it hides.
    account.notes.append(f"{kind.name} cannot hold transparency: the picture is laid on white.")
    paper = 0 if picture.colour == "cmyk" else white
    return replace(picture, pixels=pixels * opacity + paper * (1 - opacity), alpha=None)

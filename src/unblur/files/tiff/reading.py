"""Each series of a TIFF file as a `Picture`."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, DATATYPE, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from unblur.files import exif
from unblur.files.formats import GEOTIFF, IMAGEJ, OME, TIFF_TAGS
from unblur.files.picture import DPI, EXIF, ICC, XMP, Colour, Picture, check_size, present

_DAMAGE = re.compile(
    r"invalid (page )?offset|corrupted|missing|failed to read|TiffTag 270 ", re.IGNORECASE
)
_ORIENTATION, _RESOLUTION, _XMP = 274, (282, 283), 700
_MAP_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
# Position, page number, colorimetry, IPTC and Photoshop. Other binary tags may point into the file.
_MOVABLE_TAGS = (286, 287, 297, 301, 318, 319, 33723, 34377)
_HANDLED_TAGS = (34665, 34675, 34853, 50838, 50839)
_FIRST_PRIVATE_TAG = 32768
_PER_INCH = {2: 1.0, 3: 2.54}
_KNOWN_COLOURS = (
    PHOTOMETRIC.MINISBLACK,
    PHOTOMETRIC.MINISWHITE,
    PHOTOMETRIC.PALETTE,
    PHOTOMETRIC.RGB,
    PHOTOMETRIC.SEPARATED,
)


def read_tiff(path: Path) -> Picture:
    with _refusing_damage() as complaints, TiffFile(path) as file:
        parts: list[Any] = list(file.series)
        if len(parts) > 1 and parts[0].kind == "generic":
            # tifffile gathers pages of one shape, which would change the order of the pages.
            parts = [page.aspage() for page in file.pages]
        pyramid = any(len(series.levels) > 1 for series in file.series)
        whole = [part for part in parts if not part.keyframe.is_reduced] or parts
        areas = [part.size // part.keyframe.samplesperpixel for part in whole]
        check_size(sum(areas))
        first, *others = (_picture(file, part) for part in whole)
        technical = _is_technical(file, file.pages.first, file.pages.first.description)
        camera = exif.from_tiff(path, without=[exif.DESCRIPTION] if technical else [])
        shared: dict[str, Any] = {
            EXIF: camera,
            OME: file.ome_metadata,
            IMAGEJ: file.imagej_metadata if not file.is_ome else None,
            "thumbnails and pyramid levels": pyramid or len(whole) < len(parts),
            "damaged TIFF tags": any("TiffTag" in complaint for complaint in complaints),
        }
    moved = exif.tags_of(shared)
    shared[TIFF_TAGS] = [tag for tag in first.metadata.get(TIFF_TAGS, []) if tag[0] not in moved]
    return replace(first, metadata=present(first.metadata | shared), others=tuple(others))


@contextmanager
def _refusing_damage() -> Iterator[list[str]]:
    """tifffile logs that pages are missing, and returns the rest or zeros."""
    complaints: list[str] = []
    thread = threading.get_ident()

    def listen(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            complaints.append(record.getMessage().split("> ", 1)[-1])
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(listen)
    try:
        yield complaints
    finally:
        logger.removeFilter(listen)
    if damage := [complaint for complaint in complaints if _DAMAGE.search(complaint)]:
        raise ValueError(f"it is damaged or truncated ({damage[0]})")


def _picture(file: TiffFile, part: tifffile.TiffPageSeries | TiffPage) -> Picture:
    page = part.keyframe
    values, axes = _planes_last(part.asarray(), part.axes)
    scientific = file.is_imagej or file.is_ome or bool(axes.strip("YXSIQ"))
    photometric = page.photometric
    if photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
        photometric = PHOTOMETRIC.RGB  # the decoder has converted it
    if photometric not in _KNOWN_COLOURS or values.dtype.kind == "c":
        name = "complex" if values.dtype.kind == "c" else getattr(photometric, "name", photometric)
        raise ValueError(f"its values are {name}; save it as grey, RGB or CMYK")

    storage: dict[str, Any] = _layout(file, page) | {"axes": part.axes, "photometric": photometric}
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * values.itemsize
    if photometric == PHOTOMETRIC.PALETTE and scientific:
        # In microscopy a palette is only the colour in which intensities are shown.
        storage["colormap"] = page.colormap
    elif photometric == PHOTOMETRIC.PALETTE:
        values, axes, bits = _looked_up(values, axes, np.asarray(page.colormap))
        photometric = PHOTOMETRIC.RGB if axes.endswith("S") else PHOTOMETRIC.MINISBLACK
        storage |= {"axes": axes, "photometric": photometric}
    if bits < 8:
        values, bits = (values * (255 / (2**bits - 1))).round().astype(np.uint8), 8
    white = float(2**bits - 1) if values.dtype.kind == "u" and bits <= 16 else None
    if white and bits not in (8, 16):
        storage["bits"] = bits

    alpha = None
    if page.extrasamples and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED:
        values, alpha = values[..., :-1], values[..., -1]
        storage["premultiplied"] = page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA
    if axes.endswith("S") and values.shape[-1] == 1:
        values, axes = values[..., 0], axes[:-1]
    if photometric == PHOTOMETRIC.MINISWHITE and white and not scientific:
        values, storage["inverted"] = values.dtype.type(white) - values, True

    picture = Picture(
        values,
        axes,
        _colour(photometric, values.shape[-1] if axes.endswith("S") else 1),
        alpha,
        white,
        encoding="linear" if scientific or white is None else None,
        metadata=_metadata(file, page),
        storage=storage,
    )
    orientation = int(page.tags.valueof(_ORIENTATION, 1))
    if orientation >= 5 and "resolution" in storage:
        storage["resolution"] = storage["resolution"][::-1]
    return exif.upright(picture, orientation)


def _planes_last(values: NDArray[Any], axes: str) -> tuple[NDArray[Any], str]:
    if "Y" not in axes or "X" not in axes:
        raise ValueError(f"it has no rows and columns (its axes are {axes})")
    last = "YXS" if "S" in axes else "YX"
    moved = np.moveaxis(values, [axes.index(axis) for axis in last], range(-len(last), 0))
    return moved, "".join(axis for axis in axes if axis not in last) + last


def _looked_up(
    indices: NDArray[Any], axes: str, colormap: NDArray[Any]
) -> tuple[NDArray[Any], str, int]:
    """A palette's colours in 8 bits, which is more than a palette of 256 can tell apart."""
    if axes.endswith("S"):
        raise ValueError("it has a palette and extra samples; save it as RGBA")
    # Some writers leave 8-bit colours unscaled in the 16-bit table.
    table = np.rint(colormap.T / (257 if colormap.max() > 255 else 1)).astype(np.uint8)
    if (table == table[:, :1]).all():
        return table[:, 0].take(indices), axes, 8
    return table.take(indices, axis=0), axes + "S", 8


def _colour(photometric: int, samples: int) -> Colour:
    if samples == 1:
        return "grey"
    if (photometric, samples) == (PHOTOMETRIC.RGB, 3):
        return "rgb"
    return "cmyk" if (photometric, samples) == (PHOTOMETRIC.SEPARATED, 4) else "bands"


def _layout(file: TiffFile, page: TiffPage) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "byteorder": file.byteorder,
        "compressed": page.compression != COMPRESSION.NONE,
    }
    ratios = [page.tags.valueof(code, (0, 0)) for code in _RESOLUTION]
    if all(len(ratio) == 2 and all(ratio) for ratio in ratios):
        layout |= {"resolution": tuple(ratios), "resolutionunit": page.resolutionunit}
    if page.shaped_description and not (file.is_ome or file.is_imagej):
        layout["shaped"] = tifffile.tifffile.shaped_description_metadata(page.shaped_description)
    return layout


def _is_technical(file: TiffFile, page: TiffPage, description: str) -> bool:
    """Whether a description is of the file's layout, and so is written afresh."""
    return description in (page.shaped_description, page.imagej_description, file.ome_metadata)


def _metadata(file: TiffFile, page: TiffPage) -> dict[str, Any]:
    tags, maps, unknown = [], [], []
    for tag in page.tags.values():
        if tag.code == exif.DESCRIPTION and _is_technical(file, page, tag.value):
            continue
        if tag.code in _MAP_TAGS:
            maps.append(tag.astuple())
        elif tag.code in _MOVABLE_TAGS or (tag.dtype == DATATYPE.ASCII and tag.code != _XMP):
            if tag.value != "tifffile.py":
                tags.append(tag.astuple())
        elif tag.code >= _FIRST_PRIVATE_TAG and tag.code not in _HANDLED_TAGS:
            unknown.append(tag.name)
    xmp = page.tags.valueof(_XMP)
    metadata = {
        ICC: page.iccprofile,
        XMP: xmp.encode() if isinstance(xmp, str) else xmp,
        TIFF_TAGS: tags,
        GEOTIFF: maps,
        f"private TIFF tags ({', '.join(unknown)})": bool(unknown),
    }
    if _RESOLUTION[0] in page.tags and page.resolutionunit in _PER_INCH and all(page.resolution):
        metadata[DPI] = tuple(n * _PER_INCH[page.resolutionunit] for n in page.resolution)
    return present(metadata)

"""Pictures as the series of one TIFF file, laid out as they were read."""

import struct
from typing import Any, BinaryIO
from xml.dom import minidom

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffWriter

from unblur.files import exif
from unblur.files.formats import GEOTIFF, IMAGEJ, OME, TIFF_TAGS
from unblur.files.picture import DPI, EXIF, ICC, XMP, Picture

_CLASSIC_LIMIT = 2**32 - 2**27
_XMP, _HISTORY = 700, 37395
_PHOTOMETRIC = {"grey": "minisblack", "bands": "minisblack", "rgb": "rgb", "cmyk": "separated"}
_COLOUR_SAMPLES = {"rgb": 3, 2: 3, "separated": 4, 5: 4}
# What tifffile works out again from the array.
_IMAGEJ_LAYOUT = ("ImageJ", "images", "channels", "slices", "frames", "hyperstack")
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
_OME_TYPES = {"float32": "float", "float64": "double"}


def write_tiff(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    parts = [picture, *picture.others]
    metadata, lost = picture.metadata, []
    imagej = IMAGEJ in metadata
    if imagej and (
        picture.pixels.dtype.name not in _IMAGEJ_TYPES
        or (picture.colour == "rgb" and picture.pixels.dtype != np.uint8)
    ):
        imagej, lost = False, [IMAGEJ]
    big = sum(part.pixels.nbytes * (1 if part.alpha is None else 2) for part in parts)
    big = big > _CLASSIC_LIMIT
    camera = exif.tags_of(metadata)
    directories = {tag: below for tag, below in camera.items() if isinstance(below, dict)}
    if big and directories:
        directories, lost = {}, [*lost, EXIF]
    if GEOTIFF in metadata and any(picture.storage.get("origin", ())):
        lost.append(GEOTIFF)

    first_tags: list[Any] = [
        (tag, "s", 0, entry.data.partition(b"\0")[0], True)
        for tag, entry in camera.items()
        if tag in exif.TEXT_TAGS and isinstance(entry, exif.Entry)
    ]
    # tifffile refuses to write pointers to directories, so neighbouring codes hold their places.
    first_tags += [(tag - 1, "I", 1, 0, True) for tag in directories]
    first_tags += [(_HISTORY, "s", 0, stamp, True)] if stamp else []

    # Tags are copied as bytes, so the file has the byte order that they came in.
    order = picture.storage.get("byteorder", exif.Block(metadata.get(EXIF, b"")).order)
    with TiffWriter(file, bigtiff=big, byteorder=order, imagej=imagej, ome=False) as writer:
        for part in parts:
            values, options = _series(part, imagej)
            tags = [*part.metadata.get(TIFF_TAGS, [])]
            if part is picture:
                tags = [tag for tag in tags if not stamp or tag[0] != _HISTORY] + first_tags
            tags += [] if GEOTIFF in lost else part.metadata.get(GEOTIFF, [])
            if XMP in part.metadata:
                tags.append((_XMP, "B", len(part.metadata[XMP]), part.metadata[XMP], True))
            if OME in metadata:
                options["metadata"] = None
                options["description"] = _ome(metadata[OME], parts) if part is picture else None
            if any(tag[0] == exif.SOFTWARE for tag in tags):
                options["software"] = False
            writer.write(values, extratags=tags, iccprofile=part.metadata.get(ICC), **options)
    if directories:
        _append_directories(file, directories)
    return lost


def _series(picture: Picture, imagej: bool) -> tuple[NDArray[Any], dict[str, Any]]:
    """The array and the options with which tifffile writes one picture."""
    storage = picture.storage
    photometric = storage.get("photometric", _PHOTOMETRIC[picture.colour])
    retyped = picture.pixels.dtype != storage.get("dtype", picture.pixels.dtype)
    if retyped and ("colormap" in storage or storage.get("inverted")):
        photometric = "minisblack"
    elif storage.get("inverted"):
        picture = picture.holding(picture.pixels.dtype.type(picture.white) - picture.pixels)
    values = picture.samples()
    axes = picture.axes + ("S" if values.ndim > len(picture.axes) else "")
    stored_axes = "".join(axis for axis in storage.get("axes", axes) if axis in axes)
    options: dict[str, Any] = {"photometric": photometric}
    if not retyped:
        options |= {"colormap": storage.get("colormap"), "bitspersample": storage.get("bits")}
    if axes.endswith("S"):
        extras = ["unspecified"] * (values.shape[-1] - _COLOUR_SAMPLES.get(photometric, 1))
        if picture.alpha is not None:
            extras[-1] = "assocalpha" if storage.get("premultiplied") else "unassalpha"
        options["extrasamples"] = extras
        options["planarconfig"] = "separate" if stored_axes.endswith("SYX") else "contig"
    last = [axis for axis in "YXS" if axis in axes]
    values = np.moveaxis(values, range(-len(last), 0), [stored_axes.index(axis) for axis in last])

    if storage.get("compressed") and not options.get("bitspersample"):
        options |= {"compression": "zlib", "predictor": values.itemsize <= 2}
    if "resolution" in storage:
        options |= {name: storage[name] for name in ("resolution", "resolutionunit")}
    elif DPI in picture.metadata:
        options |= {"resolution": picture.metadata[DPI], "resolutionunit": "inch"}
    if imagej:
        kept = {k: v for k, v in picture.metadata[IMAGEJ].items() if k not in _IMAGEJ_LAYOUT}
        # ImageJ shows a stack that names no axis as slices.
        options["metadata"] = kept | {"axes": stored_axes.replace("I", "Z")}
    elif "shaped" in storage or picture.axes.strip("YXSI") or len(picture.stack) > 1:
        kept = {
            k: v for k, v in storage.get("shaped", {}).items() if k not in ("shape", "truncated")
        }
        options["metadata"] = kept | {"axes": stored_axes}
    else:
        options["metadata"] = None
    return values, options


def _ome(xml: str, parts: list[Picture]) -> bytes:
    """The OME-XML, pointing at this file's pages and no longer at the source's."""
    document = minidom.parseString(xml)
    root = document.documentElement
    assert root is not None
    if root.hasAttribute("UUID"):
        root.removeAttribute("UUID")
    blocks = document.getElementsByTagNameNS("*", "Pixels")
    if len(blocks) != len(parts):
        raise ValueError(f"its OME-XML describes {len(blocks)} images, but it holds {len(parts)}")
    page = 0
    for block, part in zip(blocks, parts, strict=True):
        name = part.pixels.dtype.name
        if block.getAttribute("Type") != _OME_TYPES.get(name, name):
            block.setAttribute("Type", _OME_TYPES.get(name, name))
        if block.hasAttribute("SignificantBits"):
            # A restored peak may need more bits than the camera had.
            bits = part.storage.get("bits", 8 * part.pixels.itemsize)
            block.setAttribute("SignificantBits", str(bits))
        block.setAttribute("SizeY", str(part.size[0]))
        block.setAttribute("SizeX", str(part.size[1]))
        count = int(np.prod(part.stack))
        pages = document.createElement(block.tagName.replace("Pixels", "TiffData"))
        pages.setAttribute("IFD", str(page))
        pages.setAttribute("PlaneCount", str(count))
        page += count
        old = list(block.getElementsByTagNameNS("*", "TiffData"))
        block.insertBefore(pages, old[0] if old else None)
        for element in old:
            block.removeChild(element)
    return document.toxml("UTF-8")


def _append_directories(file: BinaryIO, directories: dict[int, exif.Directory]) -> None:
    """Put the EXIF directories at the end of the file, and point their placeholders at them."""
    file.seek(0)
    with TiffFile(file) as tiff:
        order = tiff.byteorder
        places = {tag: tiff.pages.first.tags[tag - 1].offset for tag in directories}
    for tag, entries in directories.items():
        file.write(bytes(file.seek(0, 2) % 2))
        position = file.tell()
        file.write(exif.packed(entries, order, position))
        file.seek(places[tag])
        file.write(struct.pack(f"{order}HHII", tag, 4, 1, position))

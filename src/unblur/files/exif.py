"""EXIF blocks, edited in place.

Makers' notes point at absolute positions in the block, so a block that is parsed and written
afresh loses them. Blocks are kept here without the "Exif" prefix that JPEG puts before them.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from unblur.files.picture import DPI, EXIF, XMP, Picture

PREFIX = b"Exif\0\0"
PHOTO, GPS, INTEROP = 34665, 34853, 40965
# Description, make, model, software, date, artist, copyright.
TEXT_TAGS = (270, 271, 272, 305, 306, 315, 33432)

_ORIENTATION, _WIDTH, _HEIGHT, _THUMBNAIL, _THUMBNAIL_LENGTH = 274, 40962, 40963, 513, 514
_X_RESOLUTION = 282
_NUMBER_FORMATS = {3: "H", 4: "I", 9: "i", 13: "I"}
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))[1-8]""")


class _Block:
    """The whole-number tags of a block. A damaged directory ends where the damage starts."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        self.order = "<" if data.startswith(b"II") else ">"
        self.first = self.number(4, "I")

    def number(self, position: int, kind: str) -> int:
        if position + struct.calcsize(kind) > len(self.data):
            return 0
        return int(struct.unpack_from(self.order + kind, self.data, position)[0])

    def _find(self, directory: int, tag: int) -> Iterator[tuple[int, str]]:
        end = min(self.link(directory), len(self.data) - 11) if directory else 0
        for entry in range(directory + 2, end, 12):
            kind = _NUMBER_FORMATS.get(self.number(entry + 2, "H"))
            if kind and self.number(entry, "H") == tag:
                yield entry + 8, kind

    def link(self, directory: int) -> int:
        """Where a directory stores the position of the next one."""
        return directory + 2 + 12 * self.number(directory, "H")

    def get(self, directory: int, tag: int) -> int:
        return next((self.number(*place) for place in self._find(directory, tag)), 0)

    def set(self, directory: int, tag: int, value: int) -> None:
        for position, kind in self._find(directory, tag):
            if value < 256 ** struct.calcsize(kind):
                struct.pack_into(self.order + kind, self.data, position, value)

    def blank(self, start: int, length: int) -> None:
        self.data[start : start + length] = bytes(len(self.data[start : start + length]))


def upright(picture: Picture, orientation: int | None = None) -> Picture:
    """One plane or a stack turned as it displays; by default, as its EXIF tags say."""
    if orientation is None:
        block = _Block(picture.metadata.get(EXIF, b""))
        orientation = block.get(block.first, _ORIENTATION)
    if not 2 <= orientation <= 8:
        return picture
    rows = len(picture.stack)

    def turn(values: NDArray[Any]) -> NDArray[Any]:
        if orientation >= 5:
            values = values.swapaxes(rows, rows + 1)
        if orientation in (3, 4, 7, 8):
            values = np.flip(values, rows)
        if orientation in (2, 3, 6, 7):
            values = np.flip(values, rows + 1)
        return np.ascontiguousarray(values)

    metadata = dict(picture.metadata)
    if orientation >= 5 and DPI in metadata:
        metadata[DPI] = metadata[DPI][::-1]
    alpha = None if picture.alpha is None else turn(picture.alpha)
    return replace(picture, pixels=turn(picture.pixels), alpha=alpha, metadata=metadata)


def refreshed(picture: Picture) -> dict[str, Any]:
    """The metadata, true of the pixels as they now are: upright, this size, no old thumbnail."""
    metadata = dict(picture.metadata)
    if XMP in metadata:
        metadata[XMP] = _XMP_ORIENTATION.sub(rb"\g<1>1", metadata[XMP])
    if EXIF in metadata:
        block = _Block(metadata[EXIF])
        block.set(block.first, _ORIENTATION, 1)
        for tag, length in zip((_HEIGHT, _WIDTH), picture.size, strict=True):
            block.set(block.get(block.first, PHOTO), tag, length)
        # The thumbnail shows the blurred picture, on its side, and what a crop has cut away.
        link = block.link(block.first)
        preview = block.number(link, "I")
        if start := block.get(preview, _THUMBNAIL):
            block.blank(start, block.get(preview, _THUMBNAIL_LENGTH))
        block.blank(link, 4)
        metadata[EXIF] = bytes(block.data)
    return metadata


def has_resolution(data: bytes) -> bool:
    return _X_RESOLUTION in parsed(data)


def from_tiff(file: IO[bytes]) -> bytes:
    """The camera's tags of a classic TIFF file, as a block; empty if it has none."""
    file.seek(0)
    if file.read(4) not in (b"II*\0", b"MM\0*"):
        return b""
    file.seek(0)
    source, block = Image.Exif(), Image.Exif()
    source.load_from_fp(file)
    block.endian = source.endian
    for tag in TEXT_TAGS:
        if source.get(tag):
            block[tag] = source[tag]
    for tag, tags in directories(source).items():
        block[tag] = tags
    # A description or a program's name alone is no camera data; the TIFF reader keeps those.
    return block.tobytes().removeprefix(PREFIX) if set(block) - {270, 305} else b""


def parsed(block: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(block)
    return tags


def directories(tags: Image.Exif) -> dict[int, dict[int, Any]]:
    """The exposure and GPS directories, in a form that can be written at another position."""
    found = {tag: dict(tags.get_ifd(tag)) for tag in (PHOTO, GPS)}
    if INTEROP in found[PHOTO]:
        found[PHOTO][INTEROP] = dict(tags.get_ifd(INTEROP))
    return {tag: entries for tag, entries in found.items() if entries}

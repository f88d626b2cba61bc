"""EXIF blocks, handled as bytes.

Makers' notes point at absolute positions in the block, so a block is edited in place. Where tags
have to move, into or out of a TIFF file, their bytes move unparsed: cameras write tags of the
wrong type, which a parser would refuse to write again. Blocks are kept without the "Exif" prefix
that JPEG puts before them.
"""

import mmap
import re
import struct
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unblur.files.picture import DPI, EXIF, XMP, Picture

PREFIX = b"Exif\0\0"
DESCRIPTION, SOFTWARE, X_RESOLUTION, MAKER_NOTE = 270, 305, 282, 37500
PHOTO, GPS, INTEROP = 34665, 34853, 40965
# With make, model, date, artist and copyright.
TEXT_TAGS = (DESCRIPTION, 271, 272, SOFTWARE, 306, 315, 33432)

_ORIENTATION, _WIDTH, _HEIGHT, _THUMBNAIL, _THUMBNAIL_LENGTH = 274, 40962, 40963, 513, 514
_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1))
_NUMBER_FORMATS = {3: "H", 4: "I", 9: "I", 13: "I"}
_HEADERS = {b"II*\0": "<", b"MM\0*": ">"}
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation(?:=["']|>))([1-8])""")


class Entry(NamedTuple):
    kind: int
    number: int
    data: bytes


Directory = dict[int, "Entry | Directory"]


class Block:
    """A TIFF structure. A damaged directory ends where the damage starts."""

    def __init__(self, data: bytes | bytearray | mmap.mmap) -> None:
        self.data = data
        self.order = _HEADERS.get(bytes(data[:4]), "<")
        self.first = self.number(4, "I") if bytes(data[:4]) in _HEADERS else 0

    def number(self, position: int, kind: str) -> int:
        if position + struct.calcsize(kind) > len(self.data):
            return 0
        return int(struct.unpack_from(self.order + kind, self.data, position)[0])

    def link(self, directory: int) -> int:
        """Where a directory stores the position of the next one."""
        return directory + 2 + 12 * self.number(directory, "H")

    def _entries(self, directory: int) -> Iterator[tuple[int, int, int, int]]:
        """Each entry's tag, type and count, and where its value or the pointer to it lies."""
        end = min(self.link(directory), len(self.data) - 11) if directory else 0
        for entry in range(directory + 2, end, 12):
            tag, kind, count = struct.unpack_from(f"{self.order}HHI", self.data, entry)
            yield tag, kind, count, entry + 8

    def places(self, directory: int, wanted: int) -> Iterator[tuple[int, str]]:
        """The position and format of a tag that is one whole number."""
        for tag, kind, _, position in self._entries(directory):
            if tag == wanted and kind in _NUMBER_FORMATS:
                yield position, _NUMBER_FORMATS[kind]

    def get(self, directory: int, tag: int) -> int:
        return next((self.number(*place) for place in self.places(directory, tag)), 0)

    def tags(self, directory: int | None = None, without: Collection[int] = ()) -> Directory:
        """A directory, by default the first, with those that hang from it."""
        found: Directory = {}
        for tag, kind, count, position in self._entries(directory or self.first):
            if tag in without or kind not in _SIZES:
                continue
            if tag not in (PHOTO, GPS, INTEROP):
                size = count * _SIZES[kind]
                start = position if size <= 4 else self.number(position, "I")
                # Strips and tiles are counted in thousands, and are no tags of a camera's.
                if size < 1 << 20 and start + size <= len(self.data):
                    found[tag] = Entry(kind, count, bytes(self.data[start : start + size]))
            elif (start := self.number(position, "I")) and (
                below := self.tags(start, (*without, tag))
            ):
                found[tag] = below
        return found


def packed(tags: Directory, order: str, position: int) -> bytes:
    """A directory with its values, for storing at an even position."""
    table, values = struct.pack(f"{order}H", len(tags)), b""
    for tag, entry in sorted(tags.items()):
        free = position + 6 + 12 * len(tags) + len(values)
        if isinstance(entry, dict):
            kind, count, data = 4, 1, packed(entry, order, free)
        else:
            kind, count, data = entry
        inline = data if len(data) <= 4 else struct.pack(f"{order}I", free)
        table += struct.pack(f"{order}HHI4s", tag, kind, count, inline)
        values += data + bytes(len(data) % 2) if len(data) > 4 else b""
    return table + bytes(4) + values


def from_tiff(path: Path, without: Collection[int] = ()) -> bytes:
    """The camera's tags of a classic TIFF file, as a block; empty if it has none."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        source = Block(data)
        tags = {
            tag: entry
            for tag, entry in source.tags(without=without).items()
            if tag in (*TEXT_TAGS, PHOTO, GPS)
        }
        # A description or a program's name alone is no camera data; the TIFF reader keeps those.
        if set(tags) <= {DESCRIPTION, SOFTWARE}:
            return b""
        return data[:4] + struct.pack(f"{source.order}I", 8) + packed(tags, source.order, 8)


def tags_of(metadata: dict[str, Any]) -> Directory:
    return Block(metadata.get(EXIF, b"")).tags()


def upright(picture: Picture, orientation: int = 0) -> Picture:
    """One plane or a stack turned as it displays; by default, as its tags say."""
    block = Block(picture.metadata.get(EXIF, b""))
    xmp = _XMP_ORIENTATION.search(picture.metadata.get(XMP, b""))
    orientation = orientation or block.get(block.first, _ORIENTATION) or int(xmp[2] if xmp else 1)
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
    data = bytearray(metadata.get(EXIF, b""))
    block = Block(data)
    if not block.first:
        return metadata

    def blank(start: int, length: int) -> None:
        data[start : start + length] = bytes(len(data[start : start + length]))

    photo, (height, width) = block.get(block.first, PHOTO), picture.size
    changes = ((block.first, _ORIENTATION, 1), (photo, _HEIGHT, height), (photo, _WIDTH, width))
    for directory, tag, value in changes:
        for position, kind in block.places(directory, tag):
            if value < 256 ** struct.calcsize(kind):
                struct.pack_into(block.order + kind, data, position, value)
    # The thumbnail shows the blurred picture, on its side, and what a crop has cut away.
    link = block.link(block.first)
    preview = block.number(link, "I")
    if start := block.get(preview, _THUMBNAIL):
        blank(start, block.get(preview, _THUMBNAIL_LENGTH))
    blank(link, 4)
    return metadata | {EXIF: bytes(data)}

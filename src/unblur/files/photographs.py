"""JPEG and WebP.

Neither goes through `Image.open`: it refuses a 200-megapixel frame, and its limit is a global that
a library should not move.
"""

import io
import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, JpegImagePlugin

from unblur.files import exif
from unblur.files.formats import ANIMATED, SEGMENTS
from unblur.files.picture import DPI, EXIF, ICC, XMP, Picture, check_size, from_samples, present

# Without chroma subsampling this adds about a grey level of error to a photograph.
_QUALITY = 97
_SEGMENT_LIMIT = 65_500
_MARKERS = {"APP1": 0xE1, "APP13": 0xED, "COM": 0xFE}
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")  # the markers that a length follows
_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_WEBP_CHUNKS = {b"ICCP": ICC, b"EXIF": EXIF, b"XMP ": XMP}


class _Jpeg(JpegImagePlugin.JpegImageFile):
    """A JPEG file under unblur's limit of size. Pillow parses its header as that of one pixel."""

    def _open(self) -> None:
        file = self.fp
        assert file is not None
        data = bytearray(file.read())
        position = _size_position(data)
        height, width = struct.unpack_from(">HH", data, position)
        check_size(height, width)
        struct.pack_into(">HH", data, position, 1, 1)
        self.fp = io.BytesIO(data)
        try:
            super()._open()
        finally:
            self.fp = file
        self._size = width, height
        self.tile = [tile._replace(extents=(0, 0, width, height)) for tile in self.tile]


def _size_position(data: bytearray) -> int:
    """Where the frame's header states its height and width."""
    position = 0
    while marker := _SEGMENT.search(data, position):
        position = marker.end()
        if data[position - 1] in _FRAME_MARKERS:
            return position + 3
        position += int.from_bytes(data[position : position + 2])
    raise SyntaxError("no frame")


def read_jpeg(path: Path) -> Picture:
    with _Jpeg(path) as image:
        samples = np.asarray(image)
    metadata: dict[str, Any] = {
        ICC: image.info.get("icc_profile"),
        EXIF: image.info.get("exif", b"").removeprefix(exif.PREFIX),
        XMP: image.info.get("xmp"),
    }
    # Pillow reports 72 dpi for a file that states none.
    if image.info.get("jfif_unit") in (1, 2) or exif.X_RESOLUTION in exif.tags_of(metadata):
        metadata[DPI] = tuple(map(float, image.info["dpi"]))
    metadata[SEGMENTS] = [
        (name, data)
        for name, data in image.applist
        if name in ("APP13", "COM") or data.startswith(b"http://ns.adobe.com/xmp/extension/")
    ]
    metadata["extra images (gain map, depth or preview)"] = "mp" in image.info
    metadata["motion photo's video"] = b'MotionPhoto="1"' in (metadata[XMP] or b"")
    if image.mode == "CMYK":
        picture = Picture(samples, "YXS", "cmyk", white=255.0, metadata=present(metadata))
    else:
        picture = from_samples(samples, metadata=present(metadata))
    return exif.upright(picture)


def write_jpeg(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    metadata = dict(picture.metadata)
    oversized = [name for name in (EXIF, XMP) if len(metadata.get(name, b"")) > _SEGMENT_LIMIT]
    for name in oversized:
        del metadata[name]
    # Readers that show one comment show the last, which should stay the user's.
    segments = ([("COM", stamp.encode())] if stamp else []) + metadata.get(SEGMENTS, [])
    extra = b"".join(
        struct.pack(">BBH", 0xFF, _MARKERS[name], len(data) + 2) + data for name, data in segments
    )
    options = _options(metadata) | present({"dpi": metadata.get(DPI), "extra": extra})
    _image(picture).save(file, "JPEG", quality=_QUALITY, subsampling="4:4:4", **options)
    return oversized


def read_webp(path: Path) -> Picture:
    """The format cannot state a size over the limit."""
    data, metadata, position = path.read_bytes(), {}, 12
    if len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise ValueError("it is truncated")
    while position + 8 <= len(data):
        kind, length = struct.unpack_from("<4sI", data, position)
        if kind == b"ANIM":
            raise ValueError(ANIMATED)
        if kind in _WEBP_CHUNKS:
            body = data[position + 8 : position + 8 + length]
            metadata[_WEBP_CHUNKS[kind]] = body.removeprefix(exif.PREFIX)
        position += 8 + length + length % 2
    return exif.upright(from_samples(imagecodecs.webp_decode(data), metadata=present(metadata)))


def write_webp(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    options = _options(picture.metadata)
    # WebP has no grey mode, and a grey profile does not describe RGB.
    lost = [ICC] if picture.colour == "grey" and options.pop("icc_profile", None) else []
    _image(picture).save(file, "WEBP", lossless=True, exact=True, quality=20, method=2, **options)
    if stamp:
        text = stamp.encode() + bytes(len(stamp) % 2)
        size = file.seek(0, 2) + file.write(b"unbl" + struct.pack("<I", len(text)) + text)
        file.seek(4)
        file.write(struct.pack("<I", size - 8))
    return lost


def _options(metadata: dict[str, Any]) -> dict[str, Any]:
    block = exif.PREFIX + metadata[EXIF] if EXIF in metadata else None
    return present({"icc_profile": metadata.get(ICC), "exif": block, "xmp": metadata.get(XMP)})


def _image(picture: Picture) -> Image.Image:
    if picture.colour == "cmyk":
        return Image.frombytes("CMYK", picture.size[::-1], picture.pixels.tobytes())
    return Image.fromarray(picture.samples())

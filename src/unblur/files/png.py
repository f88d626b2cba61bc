"""PNG. imagecodecs handles the pixels, because Pillow reads 16-bit colour as 8-bit."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from unblur.files import exif
from unblur.files.formats import ANIMATED, PNG_COLOUR, PNG_TEXT
from unblur.files.picture import DPI, EXIF, ICC, XMP, Picture, check_size, from_samples, present

_HEADER_LENGTH = 33  # the signature and the IHDR chunk
_INCH = 0.0254
_XMP_KEYWORD = b"XML:com.adobe.xmp\0"
_RAW_EXIF_KEYWORDS = (b"Raw profile type exif\0", b"Raw profile type APP1\0")
_INFLATED_LIMIT = 1 << 26
_LINEAR_GAMMA = (b"gAMA", struct.pack(">I", 100_000))


def read_png(path: Path) -> Picture:
    data = path.read_bytes()
    check_size(*struct.unpack_from(">II", data, 16)[::-1])
    metadata: dict[str, Any] = {PNG_TEXT: [], PNG_COLOUR: []}
    for kind, body in _chunks(data):
        if kind == b"acTL":
            raise ValueError(ANIMATED)
        if kind == b"iCCP":
            metadata[ICC] = _inflate(body.partition(b"\0")[2][1:])
        elif kind == b"eXIf":
            metadata[EXIF] = body.removeprefix(exif.PREFIX)
        elif kind == b"pHYs" and body[8] == 1:
            metadata[DPI] = tuple(n * _INCH for n in struct.unpack_from(">II", body))
        elif kind in (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI"):
            metadata[PNG_COLOUR].append((kind, body))
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            if body.startswith(_XMP_KEYWORD):
                metadata[XMP] = _text(kind, body)
            elif body.startswith(_RAW_EXIF_KEYWORDS):
                # ImageMagick's form: a name, a length, then the block in hexadecimal.
                digits = _text(kind, body).split(maxsplit=2)[2].decode()
                metadata[EXIF] = bytes.fromhex(digits).removeprefix(exif.PREFIX)
            else:
                metadata[PNG_TEXT].append((kind, body))
    encoding = "linear" if _LINEAR_GAMMA in metadata[PNG_COLOUR] else None
    samples = imagecodecs.png_decode(data)
    return exif.upright(from_samples(samples, encoding=encoding, metadata=present(metadata)))


def write_png(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    metadata = picture.metadata
    chunks = [*metadata.get(PNG_COLOUR, []), *metadata.get(PNG_TEXT, [])]
    if ICC in metadata:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata[ICC])))
    if EXIF in metadata:
        chunks.append((b"eXIf", metadata[EXIF]))
    if XMP in metadata:
        chunks.append((b"iTXt", _XMP_KEYWORD + bytes(4) + metadata[XMP]))
    if DPI in metadata:
        across, down = (min(round(n / _INCH), 2**31 - 1) for n in metadata[DPI])
        chunks.append((b"pHYs", struct.pack(">IIB", across, down, 1)))
    if stamp:
        chunks.append((b"tEXt", b"History\0" + stamp.encode()))
    data = memoryview(imagecodecs.png_encode(np.ascontiguousarray(picture.samples()), level=3))
    file.write(data[:_HEADER_LENGTH])
    for kind, body in chunks:
        check = zlib.crc32(kind + body)
        file.write(struct.pack(">I", len(body)) + kind + body + struct.pack(">I", check))
    file.write(data[_HEADER_LENGTH:])
    return []


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = _HEADER_LENGTH
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        if kind != b"IDAT":
            yield kind, data[position + 8 : position + 8 + length]
        position += length + 12
    raise ValueError("it is truncated")


def _text(kind: bytes, body: bytes) -> bytes:
    rest = body.partition(b"\0")[2]
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[2]
        return _inflate(text) if rest[0] else text
    return _inflate(rest[1:]) if kind == b"zTXt" else rest


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    inflated = inflater.decompress(data, _INFLATED_LIMIT)
    if not inflater.eof:
        raise ValueError(f"a profile or tag is truncated, or over {_INFLATED_LIMIT:,} bytes")
    return inflated

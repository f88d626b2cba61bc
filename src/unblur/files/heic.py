"""HEIC, through pillow-heif. libheif turns the picture upright as it decodes."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif

from unblur.files import exif
from unblur.files.formats import HEIC_COLOUR
from unblur.files.picture import EXIF, ICC, XMP, Picture, check_size, from_samples, present

_DEPTH = 12  # the most bits that the encoder stores

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def read_heic(path: Path) -> Picture:
    file = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
    check_size(*file.size[::-1])
    info = file.info
    nclx = info.get("nclx_profile") or {}
    # Primaries 1 and 2 (BT.709, unspecified) are what a picture without a profile means anyway.
    wide = nclx.get("color_primaries", 1) not in (1, 2)
    metadata = {
        ICC: info.get("icc_profile"),
        EXIF: (info.get("exif") or b"").removeprefix(exif.PREFIX),
        XMP: info.get("xmp"),
        HEIC_COLOUR: nclx if wide else None,
        "extra images (gain map, depth or burst)": (
            len(file) > 1 or info.get("aux") or bool(info.get("depth_images"))
        ),
    }
    storage = {"heic_bits": info["bit_depth"], "premultiplied": file.premultiplied_alpha}
    picture = from_samples(np.array(file), metadata=present(metadata), storage=storage)
    if info["bit_depth"] > 8:
        # The decoder shifts the bits up, which leaves white a little under the type's limit.
        return replace(picture, white=float(2**16 - 2 ** (16 - info["bit_depth"])))
    return picture


def write_heic(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    samples = np.atleast_3d(picture.samples())
    mode, lost = _MODES[samples.shape[2]], []
    if samples.dtype == np.uint16:
        bits = picture.storage.get("heic_bits", 16)
        lost = [] if 8 < bits <= _DEPTH else [f"depth beyond {_DEPTH} bits"]
        bits = 10 if bits == 10 else _DEPTH
        samples = np.rint(samples * np.float32((2**bits - 1) / 65535)).astype("<u2")
        mode = f"{mode};{bits}"
    metadata = picture.metadata
    options = {
        "icc_profile": metadata.get(ICC),
        "exif": exif.PREFIX + metadata[EXIF] if EXIF in metadata else None,
        "xmp": metadata.get(XMP),
        "nclx_profile": metadata.get(HEIC_COLOUR),
    }
    image = pillow_heif.from_bytes(mode, picture.size[::-1], samples.tobytes())
    # Tiles of 512 and 4:2:0 are what phones write, and all that some of them can show.
    image.save(file, quality=80, tile_size=512, enc_params={"preset": "fast"}, **present(options))
    if stamp:
        file.write(struct.pack(">I4s", len(stamp) + 8, b"free") + stamp.encode())
    return lost

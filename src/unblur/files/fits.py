"""FITS, through Astropy. Rows stay in the file's order, so nothing is flipped."""

import gzip
import io
import math
import re
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyUserWarning

from unblur.files.formats import FITS_EXTENSIONS, FITS_HEADER
from unblur.files.picture import Picture, check_size

# Cards that describe the old values and would be false of the new ones.
_STALE = ("BSCALE", "BZERO", "BLANK", "DATAMIN", "DATAMAX", "CHECKSUM", "DATASUM")
_PIXEL_ORIGIN = re.compile(r"(?:CRPIX|LTV)([12])[A-Z]?")


def read_fits(path: Path, hdu: int | str | None = None) -> Picture:
    # Astropy warns alike of a truncated file and of a last block that is only badly padded.
    quiet = warnings.catch_warnings(action="ignore", category=AstropyUserWarning)
    with quiet, fits.open(path, memmap=False) as units:
        index = _choose(units, hdu)
        unit = units[index]
        check_size(*unit.shape)
        contents = _whole(path, units)
        header = unit.header.copy()
        pixels = unit.data.astype(unit.data.dtype.newbyteorder("="))
        rest = [n for n, other in enumerate(units) if n != index and other.size]
        untouched = [n for n in _images(units) if n != index]
        primary = units[0].header.copy()
    metadata: dict[str, Any] = {FITS_HEADER: (index, primary.tostring(), header.tostring())}
    if rest:
        metadata[FITS_EXTENSIONS] = contents
    # A cube's third axis is taken for bands, which may each have their own kernel.
    axes = ("Q" * pixels.ndim + "CYX")[-pixels.ndim :]
    note = f"Only HDU {index} is used; --hdu chooses one of the other images {untouched}."
    notes = (note,) if untouched and hdu is None else ()
    return Picture(pixels, axes, encoding="linear", metadata=metadata, notes=notes)


def write_fits(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    index, primary, cards = picture.metadata.get(FITS_HEADER, (0, "", ""))
    header = fits.Header.fromstring(cards)
    for key in _STALE:
        header.remove(key, ignore_missing=True, remove_all=True)
    top, left = picture.storage.get("origin", (0, 0))
    for key in header if top or left else ():
        if match := _PIXEL_ORIGIN.fullmatch(key):
            header[key] -= left if match[1] == "1" else top
    if stamp:
        header.add_history(stamp)
    pixels = np.moveaxis(picture.pixels, -1, 0) if picture.channel_axis else picture.pixels
    if FITS_EXTENSIONS in picture.metadata:
        source = io.BytesIO(picture.metadata[FITS_EXTENSIONS])
        units = fits.open(source, do_not_scale_image_data=True, disable_image_compression=True)
    else:
        units = fits.HDUList([fits.PrimaryHDU(header=fits.Header.fromstring(primary))])
        index = min(index, 1)
    with units:
        restored = (fits.ImageHDU if index else fits.PrimaryHDU)(pixels, header)
        kept = list(units)
        kept[index : index + 1] = [restored]
        contents = io.BytesIO()
        fits.HDUList(kept).writeto(contents, "silentfix+ignore", checksum=True)
    data = contents.getbuffer()
    file.write(gzip.compress(data, 6, mtime=0) if file.name.lower().endswith(".gz") else data)
    return []


def _whole(path: Path, units: fits.HDUList) -> bytes:
    """The file's bytes, padded as the standard asks, unless some of its data are missing."""
    contents = path.read_bytes()
    contents = gzip.decompress(contents) if contents.startswith(b"\x1f\x8b") else contents
    last = units[-1].fileinfo()
    end = last["datLoc"] + last["datSpan"]
    header = fits.Header.fromstring(contents[last["hdrLoc"] : last["datLoc"]])
    values = math.prod(header[f"NAXIS{n + 1}"] for n in range(header["NAXIS"]))
    size = (values + header.get("PCOUNT", 0)) * abs(header["BITPIX"]) // 8 if header["NAXIS"] else 0
    if len(contents) < last["datLoc"] + size or contents.startswith(b"XTENSION", end):
        raise ValueError("it is truncated")
    return contents[:end].ljust(end, b"\0")


def _images(units: fits.HDUList) -> list[int]:
    return [n for n, unit in enumerate(units) if unit.is_image and len(unit.shape) >= 2]


def _choose(units: fits.HDUList, hdu: int | str | None) -> int:
    """The image asked for, or else the one named SCI, or else the first."""
    images = _images(units)
    if not images:
        raise ValueError("it holds no image of two or more axes")
    wanted = "SCI" if hdu is None else str(hdu).upper()
    chosen = [n for n in images if wanted in (str(n), units[n].name)]
    if hdu is not None and not chosen:
        names = ", ".join(f"{n} {units[n].name}".strip() for n in images)
        raise ValueError(f"HDU {hdu} is not one of its images: {names}")
    return (chosen or images)[0]

"""The formats: how each is recognised, and what it can hold. Their code loads on first use."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unblur.files.picture import DPI, EXIF, ICC, XMP, Colour


@dataclass(frozen=True)
class Format:
    """`types` is empty for a format that holds any numbers, stacks and bands included."""

    name: str
    module: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    types: tuple[str, ...] = ()
    colours: tuple[Colour, ...] = ("grey", "rgb", "cmyk", "bands")
    alpha: bool = True
    longest_side: int = 2**31 - 1
    holds: tuple[str, ...] = ()
    extra: str = ""

    def code(self, verb: str) -> Callable[..., Any]:
        """The function that reads or writes it."""
        try:
            module = importlib.import_module(f"unblur.files.{self.module}")
        except ModuleNotFoundError as error:
            if not self.extra:
                raise
            mend = f"pip install 'unblur[{self.extra}]'"
            raise ValueError(f"{self.name} files need an extra package: {mend}") from error
        return getattr(module, f"{verb}_{self.name.lower()}")


ANIMATED = "it is an animation; save its frames as a TIFF stack or as files"

# Keys of `Picture.metadata` that only one format holds.
SEGMENTS = "IPTC tags and comments"
PNG_TEXT, PNG_COLOUR = "PNG text", "PNG colour space"
HEIC_COLOUR = "HEIC colour space"
TIFF_TAGS, GEOTIFF, OME, IMAGEJ = "TIFF tags", "map coordinates", "OME-XML", "ImageJ metadata"
FITS_HEADER, FITS_EXTENSIONS = "FITS header and sky coordinates", "other FITS extensions"

JPEG = Format(
    "JPEG",
    "photographs",
    (".jpg", ".jpeg", ".jpe", ".jfif"),
    (b"\xff\xd8\xff",),
    types=("uint8",),
    colours=("grey", "rgb", "cmyk"),
    alpha=False,
    longest_side=65_500,
    holds=(ICC, EXIF, XMP, DPI, SEGMENTS),
)
PNG = Format(
    "PNG",
    "png",
    (".png",),
    (b"\x89PNG",),
    types=("uint8", "uint16"),
    colours=("grey", "rgb"),
    longest_side=1_000_000,
    holds=(ICC, EXIF, XMP, DPI, PNG_TEXT, PNG_COLOUR),
)
WEBP = Format(
    "WebP",
    "photographs",
    (".webp",),
    (b"RIFF",),
    types=("uint8",),
    colours=("grey", "rgb"),
    longest_side=16_383,
    holds=(ICC, EXIF, XMP),
)
HEIC = Format(
    "HEIC",
    "heic",
    (".heic", ".heif", ".hif"),
    types=("uint8", "uint16"),
    colours=("grey", "rgb"),
    holds=(ICC, EXIF, XMP, HEIC_COLOUR),
    extra="heic",
)
TIFF = Format(
    "TIFF",
    "tiff",
    (".tif", ".tiff"),
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    holds=(ICC, EXIF, XMP, DPI, TIFF_TAGS, GEOTIFF, OME, IMAGEJ),
)
FITS = Format(
    "FITS",
    "fits",
    (".fits", ".fit", ".fts", ".fits.gz", ".fits.fz"),
    (b"SIMPLE",),
    alpha=False,
    holds=(FITS_HEADER, FITS_EXTENSIONS),
    extra="fits",
)
NPY = Format("NPY", "npy", (".npy",), (b"\x93NUMPY",))
RAW = Format(
    "RAW",
    "raw",
    (".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"),
    extra="raw",
)
FORMATS = (JPEG, PNG, WEBP, HEIC, TIFF, FITS, NPY, RAW)


def by_suffix(path: Path) -> Format | None:
    return next((each for each in FORMATS if path.name.lower().endswith(each.suffixes)), None)


def for_reading(path: Path) -> Format:
    """What the file holds, whatever its name says. RAW files look like TIFF and go by name."""
    with path.open("rb") as file:
        start = file.read(12)
    if not start:
        raise ValueError("it is empty")
    named = by_suffix(path)
    if named is RAW or (named is FITS and start.startswith(b"\x1f\x8b")):
        return named
    if start[4:8] == b"ftyp":
        return HEIC
    for each in FORMATS:
        if start.startswith(each.signatures):
            return each
    raise ValueError(f"it is not a picture in one of {', '.join(each.name for each in FORMATS)}")


def for_writing(path: Path) -> Format:
    named = by_suffix(path)
    if named is None or named is RAW or path.suffix.lower() == ".fz":
        endings = ", ".join(each.suffixes[0] for each in FORMATS if each is not RAW)
        raise ValueError(f"{path}: the name of an output must end in one of {endings}")
    return named


def find_pictures(path: Path) -> list[Path]:
    """The file itself, or the pictures in a folder and below it, by name, without hidden ones."""
    if not path.is_dir():
        return [path]

    def refuse(error: OSError) -> None:
        raise error

    found = []
    for folder, folders, names in os.walk(path, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(file for file in found if by_suffix(file))

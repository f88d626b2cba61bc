"""`read`: any supported file as a `Picture`."""

import gzip
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from unblur.files import formats
from unblur.files.picture import EXIF, ICC, Picture

# An empty table, a table that holds a gamma of 1, and a parametric gamma of 1.
_IDENTITY_CURVES = (
    b"curv" + bytes(8),
    b"curv" + bytes(7) + b"\1\1\0",
    b"para" + bytes(8) + b"\0\1\0\0",
)


def read(path: str | PathLike[str], *, hdu: int | str | None = None) -> Picture:
    """Read a picture at its full depth, upright, with its profile, tags and coordinates.

    Parameters
    ----------
    path
        A JPEG, PNG, WebP, TIFF or .npy file; with the extras also FITS, camera RAW or HEIC.
    hdu
        In a FITS file, the number or name of the image. The default is SCI, or else the first.

    Returns
    -------
    Picture
        Its `pixels` and `channel_axis` go to `deblur`; the whole goes to `write` as `like`.

    Raises
    ------
    ValueError
        If the file is damaged, too large, or in no known format. The message names the file.

    Examples
    --------
    >>> import numpy as np, tempfile, unblur
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unblur.write(f"{folder}/ramp.png", np.full((4, 6, 3), 1000, np.uint16))
    ...     picture = unblur.read(f"{folder}/ramp.png")
    >>> picture.pixels.dtype.name, picture.axes, picture.channel_axis
    ('uint16', 'YXS', -1)
    """
    path = Path(path)
    with naming(path):
        kind = formats.for_reading(path)
        options = {"hdu": hdu} if kind is formats.FITS else {}
        return _described(kind.code("read")(path, **options), kind)


def _described(picture: Picture, kind: formats.Format) -> Picture:
    encoding = picture.encoding
    if _is_linear(picture.metadata.get(ICC, b"")) or picture.colour in ("cmyk", "bands"):
        encoding = "linear"
    elif kind in (formats.JPEG, formats.WEBP, formats.HEIC) or {ICC, EXIF} & {*picture.metadata}:
        encoding = encoding or "srgb"
    others = tuple(_described(other, kind) for other in picture.others)
    return replace(picture, format=kind.name, encoding=encoding, others=others)


def _is_linear(profile: bytes) -> bool:
    """Whether an ICC profile's green or grey tone curve is the identity."""
    count = int.from_bytes(profile[128:132])
    for entry in range(132, min(132 + 12 * count, len(profile)), 12):
        if profile[entry : entry + 4] in (b"gTRC", b"kTRC"):
            return profile.startswith(_IDENTITY_CURVES, int.from_bytes(profile[entry + 4 :][:4]))
    return False


def holds_text(path: Path, text: str) -> bool:
    """Whether the text stands anywhere in a file, as the stamp that `save` is given does."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        if contents[:2] == b"\x1f\x8b":
            return text.encode() in gzip.decompress(contents)
        return contents.find(text.encode()) >= 0


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Whatever a decoder raises about a file becomes a ValueError that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        # Decoders raise every type there is on damaged data, and LibRaw speaks in bytes.
        first = error.args[0] if error.args else type(error).__name__
        reason = first.decode() if isinstance(first, bytes) else str(error) or first
        if type(error) is not ValueError:
            reason = f"it is damaged or truncated ({reason})"
        raise ValueError(f"{path}: {reason}") from error

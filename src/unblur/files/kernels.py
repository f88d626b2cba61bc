"""Kernels from and to text, .npy, .mat and picture files. The library normalises them."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unblur.core.arrays import Floats
from unblur.files import formats
from unblur.files.atomic import replacing
from unblur.files.npy import from_array
from unblur.files.picture import Picture
from unblur.files.reading import naming, read
from unblur.files.tables import parse_tables
from unblur.files.writing import save

VERSION = 1
_TITLE = "kernel format {}"
TITLE = _TITLE.format(VERSION)
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_TEXT_LIMIT = 1 << 25
_EXACT_FORMATS = (formats.NPY, formats.TIFF, formats.FITS)


def read_kernel(path: str | PathLike[str]) -> NDArray[Any]:
    """Read a kernel, or one for each channel, in the file's own scale.

    Parameters
    ----------
    path
        Text with one row of numbers a line, a .mat file with one matrix, or any picture that
        `read` takes.

    Returns
    -------
    ndarray
        (rows, columns). If the file holds several that differ, (channels, rows, columns), or
        (rows, columns, 3) for a colour picture. `deblur` takes any of these.

    Examples
    --------
    >>> import pathlib, tempfile, unblur
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "k.csv").write_text("0,25;0,5\\n0;0,25\\n")
    ...     unblur.read_kernel(f"{folder}/k.csv").tolist()
    [[0.25, 0.5], [0.0, 0.25]]
    """
    path = Path(path)
    picture = read(path) if formats.by_suffix(path) else None
    with naming(path):
        if picture is None and path.suffix.lower() == ".mat":
            picture = from_array(_from_matlab(path))
        planes = _from_text(path) if picture is None else _from_picture(picture)
    if len(planes) == 1 or (planes == planes[0]).all():
        return planes[0]
    return np.moveaxis(planes, 0, -1) if picture and picture.channel_axis else planes


def kernel_planes(path: Path) -> NDArray[Any]:
    """The kernels in a file as (count, rows, columns)."""
    kernel = read_kernel(path)
    return kernel.reshape(-1, *kernel.shape[-2:])


def write_kernel(path: str | PathLike[str], kernel: ArrayLike, *, overwrite: bool = False) -> None:
    """Write a kernel so that `read_kernel` and `--kernel` read it back.

    Parameters
    ----------
    path
        Text (.txt, .csv, .tsv), .npy, .tif and .fits keep the values; .png rounds them to 16 bits
        of the peak, and can be looked at.
    kernel
        (rows, columns), or (channels, rows, columns).
    overwrite
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import tempfile, unblur
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unblur.write_kernel(f"{folder}/k.txt", [[0.25, 0.75]])
    ...     unblur.read_kernel(f"{folder}/k.txt").tolist()
    [[0.25, 0.75]]
    """
    save_kernel(Path(path), kernel, overwrite)


def save_kernel(path: Path, kernel: ArrayLike, overwrite: bool, stamp: str = "") -> None:
    """`write_kernel`, with ASCII text that goes into the file word for word."""
    values = np.asarray(kernel, np.float64)
    check_kernel_output(path)
    if values.ndim not in (2, 3) or not np.isfinite(values).all() or not values.max(initial=0) > 0:
        raise ValueError("a kernel is finite numbers on two or three axes, some of them positive")
    title = f"{TITLE} {stamp}".strip()
    if path.suffix.lower() in _TEXT_SUFFIXES:
        separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
        lines = [f"# {title}"]
        for number, plane in enumerate(values.reshape(-1, *values.shape[-2:]), 1):
            lines += [f"# channel {number}"] if values.ndim == 3 else []
            lines += [separator.join(repr(tap) for tap in row.tolist()) for row in plane]
        with replacing(path, overwrite) as partial:
            partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return
    if formats.by_suffix(path) is formats.PNG:
        if values.min() < 0:
            raise ValueError("PNG cannot hold a kernel's negative values; use .txt or .tif")
        values = values / values.max()
    axes = "CYX"[-values.ndim :]
    picture = Picture(values.astype(np.float32), axes)
    save(path, picture, overwrite=overwrite, stamp=title)


def check_kernel_output(path: Path) -> None:
    """Refuse a name whose format would spoil a kernel."""
    exact = formats.by_suffix(path) in (*_EXACT_FORMATS, formats.PNG)
    if not exact and path.suffix.lower() not in _TEXT_SUFFIXES:
        raise ValueError(f"{path}: a kernel is saved as .txt, .csv, .npy, .tif, .fits or .png")


def _from_text(path: Path) -> Floats:
    if path.stat().st_size > _TEXT_LIMIT:
        raise ValueError(f"a kernel in text may have {_TEXT_LIMIT:,} bytes at most")
    # Numbers are ASCII, so bytes of another code page can only spoil a comment.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text, nor named as a picture, .npy or .mat file")
    version = re.search(_TITLE.format(r"(\d+)"), text)
    if version and int(version[1]) > VERSION:
        raise ValueError(f"it is in kernel format {version[1]}, which needs a newer unblur")
    return parse_tables(text)


def _from_matlab(path: Path) -> NDArray[Any]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            variables = loadmat(file)
        except NotImplementedError:
            raise ValueError("it is in MATLAB's format 7.3; save it with -v7") from None
    matrices = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "buif" and value.size > 1
    }
    named = [name for name in matrices if re.fullmatch("(?i)psf|kernel", name)] or list(matrices)
    if len(named) != 1:
        held = ", ".join(matrices) or "no matrix"
        raise ValueError(f"it holds {held}; save the kernel alone, or name it psf or kernel")
    return matrices[named[0]]


def _from_picture(picture: Picture) -> NDArray[Any]:
    """(channels, rows, columns)."""
    values = picture.pixels
    if (
        picture.alpha is not None
        and np.ptp(picture.alpha)
        and not picture.storage.get("premultiplied")
    ):
        # A stroke on a transparent ground counts as far as it covers.
        cover = picture.alpha / (picture.white or 1)
        values = values * (cover[..., None] if picture.channel_axis else cover)
    depth = [n for axis, n in zip(picture.axes, picture.stack, strict=False) if axis != "C"]
    if np.prod(depth) > 1 or picture.others:
        raise ValueError(
            f"it is three-dimensional, {' × '.join(map(str, values.shape))}; planes are restored "
            "one by one, so give the kernel's plane of best focus"
        )
    planes = np.moveaxis(values, -1, 0) if picture.channel_axis else values
    return planes.reshape(-1, *picture.size)

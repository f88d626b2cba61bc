"""Kernels from and to text, .npy, .mat and picture files. The library normalises them."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unblur.core.arrays import Floats
from unblur.files import formats, varying
from unblur.files.atomic import replacing
from unblur.files.npy import from_array
from unblur.files.picture import Picture
from unblur.files.reading import holds_text, naming, read
from unblur.files.tables import parse_tables
from unblur.files.writing import save
from unblur.tasks.kernel_sheet import kernel_sheet
from unblur.tasks.result import Result
from unblur.tasks.varying import VaryingBlur

VERSION = 2
"""Version 2 holds a varying blur. Other kernels are written in version 1."""

DRAWING = "kernels of regions, drawn"
"""In the stamp of a picture that shows several kernels, and so is none."""

_TITLE = "kernel format {}"
_SHEET = "varying blur, drawn"
_SEPARATORS = {".txt": " ", ".csv": ",", ".tsv": "\t"}
_TEXT_LIMIT = 1 << 25
_TOO_LONG = f"a kernel in text may have {_TEXT_LIMIT:,} bytes at most"
_EXACT_FORMATS = (formats.NPY, formats.TIFF, formats.FITS)


def read_kernel(path: str | PathLike[str]) -> NDArray[Any] | VaryingBlur:
    """Read a kernel or one for each channel, in the file's own scale, or a varying blur.

    Parameters
    ----------
    path
        Text with one row of numbers a line, a .mat file with one matrix, or any picture that
        `read` takes.

    Returns
    -------
    ndarray or VaryingBlur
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
        elif picture is not None and holds_text(path, _SHEET):
            raise ValueError("it only shows a varying blur; save the blur as .txt to use it")
        elif picture is not None and holds_text(path, DRAWING):
            raise ValueError("it only shows the kernels of a local blur, and cannot be used as one")
        planes = _from_text(path) if picture is None else _from_picture(picture)
    if isinstance(planes, VaryingBlur):
        return planes
    if len(planes) == 1 or (planes == planes[0]).all():
        return planes[0]
    return np.moveaxis(planes, 0, -1) if picture and picture.channel_axis else planes


def kernel_planes(path: Path) -> NDArray[Any]:
    """The kernels in a file as (count, rows, columns)."""
    kernel = read_kernel(path)
    if isinstance(kernel, VaryingBlur):
        return kernel.kernels
    if kernel.ndim == 3 and formats.by_suffix(path) and read(path).channel_axis:
        return np.moveaxis(kernel, -1, 0)
    return kernel.reshape(-1, *kernel.shape[-2:])


def write_kernel(
    path: str | PathLike[str], kernel: ArrayLike | VaryingBlur, *, overwrite: bool = False
) -> None:
    """Write a kernel so that `read_kernel` and `--kernel` read it back.

    Parameters
    ----------
    path
        Text (.txt, .csv, .tsv), .npy, .tif and .fits keep the values; .png rounds them to 16 bits
        of the peak, and can be looked at.
    kernel
        (rows, columns), or (channels, rows, columns), or a `VaryingBlur`. Only text keeps that; the
        other formats show its kernels laid out over the frame, and are not read back.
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
    if isinstance(kernel, Result):
        raise ValueError("write_kernel takes a kernel; of a result, pass its .kernel")
    save_kernel(Path(path), kernel, overwrite)


def save_kernel(
    path: Path,
    kernel: ArrayLike | VaryingBlur,
    overwrite: bool,
    stamp: str = "",
    *,
    estimated: bool = False,
) -> None:
    """`write_kernel`, with ASCII text that goes into the file word for word.

    `is_estimate` later tells whether a stamped kernel was `estimated`.
    """
    check_kernel_output(path)
    version = VERSION if isinstance(kernel, VaryingBlur) else 1
    title = _TITLE.format(version) + (f"{'' if estimated else ', known,'} {stamp}" if stamp else "")
    separator = _SEPARATORS.get(path.suffix.lower())
    if isinstance(kernel, VaryingBlur):
        if separator:
            _to_text(path, title, varying.to_lines(kernel, separator), overwrite)
        else:
            _to_picture(path, f"{_SHEET} {stamp}".strip(), kernel_sheet(kernel), overwrite)
        return
    values = np.asarray(kernel, np.float64)
    if values.ndim not in (2, 3) or not np.isfinite(values).all() or not values.max(initial=0) > 0:
        raise ValueError("a kernel is finite numbers on two or three axes, some of them positive")
    if not separator:
        _to_picture(path, title, values, overwrite)
        return
    lines = []
    for number, plane in enumerate(values.reshape(-1, *values.shape[-2:]), 1):
        lines += [f"# channel {number}"] if values.ndim == 3 else []
        lines += varying.rows_as_text(plane, separator)
    _to_text(path, title, lines, overwrite)


def is_estimate(path: Path, signature: str) -> bool:
    """Whether a kernel was saved as `estimated`, with a stamp that starts with `signature`."""
    return any(holds_text(path, f"{_TITLE.format(n + 1)} {signature}") for n in range(VERSION))


def is_text(path: Path) -> bool:
    return path.suffix.lower() in _SEPARATORS


def _to_text(path: Path, title: str, lines: list[str], overwrite: bool) -> None:
    text = "\n".join([f"# {title}", *lines, ""])
    if len(text) > _TEXT_LIMIT:
        raise ValueError(f"{_TOO_LONG}; this one has {len(text):,}")
    with replacing(path, overwrite) as partial:
        partial.write_text(text, encoding="utf-8")


def _to_picture(path: Path, title: str, values: Floats, overwrite: bool) -> None:
    if formats.by_suffix(path) is formats.PNG:
        if values.min() < 0:
            raise ValueError("PNG cannot hold a kernel's negative values; use .txt or .tif")
        values = values / values.max()
    picture = Picture(values.astype(np.float32), "CYX"[-values.ndim :])
    save(path, picture, overwrite=overwrite, stamp=title)


def check_kernel_output(path: Path) -> None:
    """Refuse a name whose format would spoil a kernel."""
    exact = formats.by_suffix(path) in (*_EXACT_FORMATS, formats.PNG)
    if not exact and not is_text(path):
        raise ValueError(f"{path}: a kernel is saved as .txt, .csv, .npy, .tif, .fits or .png")


def _from_text(path: Path) -> Floats | VaryingBlur:
    if path.stat().st_size > _TEXT_LIMIT:
        raise ValueError(_TOO_LONG)
    # Numbers are ASCII, so bytes of another code page can only spoil a comment.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text, nor named as a picture, .npy or .mat file")
    version = re.search(_TITLE.format(r"(\d+)"), text)
    if version and int(version[1]) > VERSION:
        raise ValueError(f"it is in kernel format {version[1]}, which needs a newer unblur")
    return varying.from_text(text) if version and int(version[1]) == 2 else parse_tables(text)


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

"""`write`: a picture to a file, with all that the format can keep of where it came from."""

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unblur.files import exif, formats
from unblur.files.atomic import CheckedFile, replacing
from unblur.files.conversion import Account, check_fit, convert
from unblur.files.npy import from_array
from unblur.files.picture import DPI, EXIF, Picture
from unblur.tasks.result import Result


class LossWarning(UserWarning):
    """The file that was written could not hold everything."""


def write(
    path: str | PathLike[str],
    image: ArrayLike | Picture,
    *,
    like: Picture | None = None,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write a picture in the format that its name ends in. It appears whole or not at all.

    Parameters
    ----------
    path
        Ends in .jpg, .png, .webp, .tif or .npy; with the extras also .fits or .heic.
    image
        An array, or a `Picture`. Without `like`, floats that go to an integer format are taken to
        be on a 0..1 scale.
    like
        The picture that `image` was made from. `image` has its shape and units, and the file gets
        its depth, alpha, profile, tags, pixel size and coordinates.
    dtype
        The type to store instead. 8 and 16 bits are scaled to each other; floats keep the units
        and are never clipped.
    overwrite
        Whether an existing file may be replaced.

    Warns
    -----
    LossWarning
        With the number of pixels clipped, and for all that the format cannot hold.

    Raises
    ------
    ValueError
        If the file exists, or the format cannot hold the picture's planes or values.

    Examples
    --------
    >>> import numpy as np, tempfile, unblur
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     unblur.write(f"{folder}/in.png", np.full((4, 6), 1000, np.uint16))
    ...     picture = unblur.read(f"{folder}/in.png")
    ...     unblur.write(f"{folder}/out.png", picture.pixels * 1.5, like=picture)
    ...     unblur.read(f"{folder}/out.png").pixels.max()
    np.uint16(1500)
    """
    if isinstance(image, Result):
        raise ValueError("write takes a picture; of a result, pass its .image")
    if like is not None:
        picture = like.holding(np.asarray(image))
    else:
        picture = image if isinstance(image, Picture) else from_array(np.asarray(image))
    account = save(Path(path), picture, dtype=dtype, overwrite=overwrite)
    if account.clipped:
        account.notes.append(f"{account.clipped:,} pixels were clipped; float output keeps them.")
    for note in account.notes:
        warnings.warn(f"{path}: {note}", LossWarning, stacklevel=2)


def check_output(path: Path, picture: Picture, dtype: DTypeLike | None = None) -> None:
    """Raise now what writing a picture like this one would raise after the work is done."""
    kind = formats.for_writing(path)
    kind.code("write")
    for part in (picture, *picture.others):
        check_fit(part, kind, None if dtype is None else np.dtype(dtype))


def save(
    path: Path,
    picture: Picture,
    *,
    dtype: DTypeLike | None = None,
    overwrite: bool = False,
    stamp: str = "",
) -> Account:
    """`write` with its losses returned. `stamp` is ASCII that goes into the file word for word."""
    check_output(path, picture, dtype)
    kind = formats.for_writing(path)
    account = Account()
    with replacing(path, overwrite) as partial, CheckedFile(partial) as file:
        first, *others = (
            convert(
                replace(part, metadata=exif.refreshed(part)),
                kind,
                None if dtype is None else np.dtype(dtype),
                account,
            )
            for part in (picture, *picture.others)
        )
        lost = kind.code("write")(file, replace(first, others=tuple(others)), stamp)
    lost += [name for name in picture.metadata if name not in kind.holds]
    if DPI in lost and EXIF in kind.holds and exif.X_RESOLUTION in exif.tags_of(picture.metadata):
        lost.remove(DPI)
    if lost:
        account.notes.append(f"Not carried over to the {kind.name} file: {'; '.join(lost)}.")
    return account

"""The values of options that name a kernel, a mask or a region. A bad one is a wrong call."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import typer

from unblur.cli.console import cause, plain
from unblur.cli.stamps import SIGNATURE
from unblur.core import kernels
from unblur.core.arrays import Floats, Mask
from unblur.files import Picture, read, read_kernel
from unblur.files.kernels import is_estimate
from unblur.tasks.varying import VaryingBlur

_SHAPES: dict[str, tuple[Callable[..., Floats], tuple[type, ...], str]] = {
    "motion": (kernels.motion, (float, float), "motion:LENGTH,DEGREES"),
    "disk": (kernels.disk, (float,), "disk:RADIUS"),
    "gaussian": (kernels.gaussian, (float,), "gaussian:SIGMA"),
    "shake": (lambda size, seed=0: kernels.shake(size, seed), (int, int), "shake:SIZE,SEED"),
}


@contextmanager
def wrong_call(option: str | None = None) -> Iterator[None]:
    """Bad input met in here ends the command with its usage and status 2."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise typer.BadParameter(plain(cause(error)), param_hint=option) from error


def load_kernel(given: str) -> Floats | VaryingBlur:
    """A kernel from a file, or from a shape's name and numbers."""
    with wrong_call("--kernel"):
        if Path(given).exists():
            return read_kernel(given)
        name, _, rest = given.partition(":")
        if name.lower() not in _SHAPES:
            forms = ", ".join(form for _, _, form in _SHAPES.values())
            raise ValueError(f"{given} is not a file, nor one of {forms}")
        make, types, form = _SHAPES[name.lower()]
        texts = re.split("[,:]", rest)
        try:
            numbers = [kind(text) for kind, text in zip(types[: len(texts)], texts, strict=True)]
        except ValueError:
            raise ValueError(f"{given} is not of the form {form}, with decimal points") from None
        return make(*numbers)


def found_blind(given: str) -> bool:
    """Whether a `--kernel` is one that `unblur kernel` estimated, with errors to allow for."""
    return is_estimate(Path(given), SIGNATURE)


def load_mask(path: Path, option: str = "--mask") -> Mask:
    """True where the picture in the file is marked."""
    with wrong_call(option):
        picture = read(path)
        if _is_photograph(picture):
            raise ValueError(f"{path} looks like a photograph; a mask is white marks on black")
        # Lossy formats smear a drawn mask; in the others any flag counts.
        marked = picture.pixels > 127 if picture.format == "JPEG" else picture.pixels != 0
        marked = marked.any(-1) if picture.channel_axis else marked
        if picture.alpha is not None:
            marked &= picture.alpha != 0
        return np.asarray(marked)


def _is_photograph(picture: Picture) -> bool:
    """Whether most of it is in many middle tones, as no drawn mask or map of flags is."""
    if picture.pixels.dtype != np.uint8 or (picture.alpha is not None and not picture.alpha.all()):
        return False
    middle = np.bincount(picture.pixels.ravel()[::7], minlength=256)[16:240]
    return bool(np.count_nonzero(middle) > 64 and 7 * middle.sum() > picture.pixels.size / 2)


def parse_crop(given: str) -> tuple[slice, slice]:
    """Rows and columns from LEFT,TOP,WIDTH,HEIGHT or WIDTHxHEIGHT+LEFT+TOP."""
    with wrong_call("--crop"):
        text = given.replace(" ", "").lower()
        if match := re.fullmatch(r"(\d+),(\d+),(\d+),(\d+)", text):
            left, top, width, height = map(int, match.groups())
        elif match := re.fullmatch(r"(\d+)[x×](\d+)\+(\d+)\+(\d+)", text):
            width, height, left, top = map(int, match.groups())
        else:
            raise ValueError(f"{given} is not LEFT,TOP,WIDTH,HEIGHT in whole pixels")
        if not width * height:
            raise ValueError(f"{given} is empty: the last two numbers are its width and height")
    return slice(top, top + height), slice(left, left + width)

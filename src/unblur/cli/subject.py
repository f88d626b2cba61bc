"""What the library is told about a picture from a file: its axes, encoding and missing pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import unblur
from unblur.cli.options import FileCommand
from unblur.core.arrays import Floats, Mask
from unblur.files import Picture
from unblur.files.picture import full_scale
from unblur.tasks.source import Source


@dataclass(frozen=True)
class Subject:
    """`image` and `keywords` go to a library function. `unit` scales back to the file's values."""

    picture: Picture
    image: NDArray[Any]
    unit: float
    keywords: dict[str, Any]

    @classmethod
    def of(cls, picture: Picture, command: FileCommand, shared: dict[str, Any]) -> Subject:
        """`shared` holds keywords that are the same for every input."""
        axes, image, unit = picture.axes, picture.pixels, 1.0
        channel_axis = next((axes.index(axis) for axis in "SC" if axis in axes), None)
        stack_axis = tuple(axis for axis in range(len(picture.stack)) if axis != channel_axis)
        layout: dict[str, Any] = {
            "channel_axis": channel_axis,
            "stack_axis": stack_axis or None,
            "alpha": False,
            "colour": picture.colour == "rgb",
        }
        encoding = shared.get("encoding", command.encoding)
        if encoding != "linear" and picture.white not in (None, full_scale(image.dtype)):
            # The library takes white from the type, and 14 bits have no type of their own.
            image, unit = picture.fractions(), picture.white or 1.0
        if encoding == "auto":
            kernel = shared.get("kernel")
            encoding = unblur.find_encoding(image, kernel, hint=picture.encoding, **layout)
        mask = _mask(picture, shared.get("mask"))
        own = {"encoding": encoding, "mask": mask, "threads": command.threads}
        keywords = shared | layout | own
        if isinstance(keywords.get("noise"), float):
            keywords["noise"] /= unit
        return cls(picture, image, unit, keywords)

    def source(self) -> Source:
        layout = ("mask", "channel_axis", "stack_axis", "alpha", "colour")
        return Source.of(self.image, **{name: self.keywords[name] for name in layout})

    def in_file_units(self, values: Floats) -> Floats:
        return values if self.unit == 1 else values * self.unit


def restored(before: Picture, values: Floats) -> Picture:
    """The picture with new values, but for those that it did not have or does not show."""
    if before.pixels.dtype.kind == "f":
        np.copyto(values, before.pixels, where=~np.isfinite(before.pixels))
    if (hidden := _hidden(before)) is not None:
        np.copyto(values, before.pixels, where=_over_samples(hidden, before))
    return before.holding(values)


def _hidden(picture: Picture) -> Mask | None:
    """Wholly transparent pixels hold an arbitrary colour, which would ring into what shows."""
    if picture.alpha is None or picture.alpha.all() or not picture.alpha.any():
        return None
    return np.asarray(picture.alpha == 0)


def _over_samples(mask: Mask, picture: Picture) -> Mask:
    return np.broadcast_to(mask[..., None] if picture.channel_axis else mask, picture.pixels.shape)


def _mask(picture: Picture, given: Mask | None) -> Mask | None:
    if given is not None and given.shape not in (picture.size, (*picture.stack, *picture.size)):
        sizes = (" × ".join(map(str, shape)) for shape in (given.shape, picture.size))
        raise ValueError("the mask is {}, but the picture is {}".format(*sizes))
    masks = [mask for mask in (given, _hidden(picture)) if mask is not None]
    return _over_samples(masks[0] | masks[-1], picture) if masks else None

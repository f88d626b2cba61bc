"""A picture as a file held it: upright pixels, and what else must survive being written again."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unblur.core.arrays import Floats, Shape
from unblur.core.checks import MAX_PIXELS
from unblur.core.encoding import Encoding

# Keys of `Picture.metadata` that several formats share. Keys are also what messages call them.
ICC = "ICC profile"
EXIF = "EXIF tags"
XMP = "XMP tags"
DPI = "pixel size"

Colour = Literal["grey", "rgb", "cmyk", "bands"]


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """What `read` returns. NumPy takes it for its `pixels`.

    Attributes
    ----------
    pixels
        The values in the file's own type and units, the way up that the picture displays, without
        alpha: (..., height, width) or (..., height, width, samples).
    axes
        A letter for each axis: Y, X, S for samples, and before them any of C (channel), Z, T and
        others.
    colour
        What the samples are: "grey" (there is no S axis), "rgb", "cmyk" or "bands".
    alpha
        Opacity for each pixel, or None.
    white
        The value of white, or None for measurements and floats, which have no such limit.
    encoding
        "linear" or "srgb" as far as the file tells, or None.
    format
        The name of the format that it was read from.
    metadata
        Profiles, tags and headers by name.
    storage
        How the format laid the values out, so that it can do the same again.
    others
        Further pictures of other shapes in the same TIFF file.
    notes
        What the reader has to say about the file.
    """

    pixels: NDArray[Any]
    axes: str = "YX"
    colour: Colour = "grey"
    alpha: NDArray[Any] | None = None
    white: float | None = None
    encoding: Encoding | None = None
    format: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    storage: dict[str, Any] = field(default_factory=dict)
    others: tuple[Picture, ...] = ()
    notes: tuple[str, ...] = ()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.pixels, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        shape = " × ".join(map(str, self.pixels.shape))
        kept = "".join(f", {name}" for name in self.metadata)
        return (
            f"<Picture {self.format} {shape} {self.axes} {self.colour} {self.pixels.dtype}{kept}>"
        )

    @property
    def channel_axis(self) -> int | None:
        """-1 if the last axis holds samples such as red, green and blue, else None."""
        return -1 if self.axes.endswith("S") else None

    @property
    def stack(self) -> Shape:
        """The lengths of the axes before height and width; empty for a single plane."""
        return self.pixels.shape[: self.axes.index("Y")]

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        height, width = self.pixels.shape[len(self.stack) :][:2]
        return height, width

    @property
    def presumed_encoding(self) -> Encoding:
        """`encoding`, or without a look at the values, sRGB for 8 bits and for integer colour."""
        displayed = self.white == 255 or (self.white and self.colour == "rgb")
        return self.encoding or ("srgb" if displayed else "linear")

    def fractions(self) -> Floats:
        """The pixels as float32 on a 0..1 scale: of white, or else of their own range."""
        values = self.pixels.astype(np.float32)
        if self.white:
            return values / np.float32(self.white)
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        return values if low >= 0 and high <= 1 else (values - low) / ((high - low) or 1)

    def samples(self) -> NDArray[Any]:
        """The pixels with alpha as their last sample, as files store them."""
        if self.alpha is None:
            return self.pixels
        return np.concatenate(
            [self.pixels.reshape(*self.alpha.shape, -1), self.alpha[..., None]], -1
        )

    def holding(self, pixels: NDArray[Any]) -> Picture:
        """This picture with new values in the same units, to be stored in the same type."""
        if pixels.shape != self.pixels.shape:
            raise ValueError(
                f"the image has shape {pixels.shape}, but the picture it is to be written like "
                f"has {self.pixels.shape}; for a region, use like=picture.cropped(rows, columns)"
            )
        return replace(self, pixels=pixels, storage={"dtype": self.pixels.dtype} | self.storage)

    def cropped(self, rows: slice, columns: slice) -> Picture:
        """A region of every plane. Writers move sky coordinates along with it."""
        index = (*[slice(None)] * len(self.stack), rows, columns)
        top, left = self.storage.get("origin", (0, 0))
        height, width = self.size
        origin = top + rows.indices(height)[0], left + columns.indices(width)[0]
        return replace(
            self,
            pixels=self.pixels[index],
            alpha=None if self.alpha is None else self.alpha[index],
            storage=self.storage | {"origin": origin},
        )


def from_samples(samples: NDArray[Any], **fields: Any) -> Picture:
    """One plane of grey, grey and alpha, RGB or RGBA samples."""
    samples = np.atleast_3d(samples)
    count = samples.shape[2]
    alpha = samples[..., -1] if count in (2, 4) else None
    fields.setdefault("white", full_scale(samples.dtype))
    if count <= 2:
        return Picture(samples[..., 0], alpha=alpha, **fields)
    return Picture(samples[..., :3], "YXS", "rgb", alpha, **fields)


def full_scale(dtype: np.dtype[Any]) -> float | None:
    """White, for the types in which photographs are stored."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else None


def check_size(*lengths: int) -> None:
    """Refuse a header that claims too much, before anything is allocated."""
    count = math.prod(map(int, lengths))
    if count > MAX_PIXELS:
        claimed = " × ".join(map(str, lengths))
        raise ValueError(f"it claims {claimed} pixels, over the limit of {MAX_PIXELS:,}")
    if count <= 0:
        raise ValueError("it holds no pixels")


def present(metadata: dict[str, Any]) -> dict[str, Any]:
    """The entries that hold something."""
    return {name: value for name, value in metadata.items() if value}

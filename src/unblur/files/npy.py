"""NumPy's .npy, and what the axes of a bare array are taken to be."""

from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from unblur.files.picture import Picture, check_size, from_samples, full_scale

_MOST_BANDS = 16


def read_npy(path: Path) -> Picture:
    with path.open("rb") as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        check_size(*header(file)[0])
    return replace(from_array(np.load(path)), encoding="linear")


def write_npy(file: BinaryIO, picture: Picture, stamp: str) -> list[str]:
    np.save(file, picture.samples())
    if stamp:
        # NumPy lets arrays follow each other in a file, and loads the first.
        np.save(file, np.bytes_(stamp))
    return []


def from_array(values: NDArray[Any]) -> Picture:
    """A picture from an array that does not name its axes.

    A short last axis holds samples: three are RGB and four RGBA. Other axes stack planes.
    """
    if values.dtype.kind not in "buif" or values.ndim < 2:
        raise ValueError(
            f"a picture is real numbers on two axes or more, not {values.dtype} {values.shape}"
        )
    if not values.size:
        raise ValueError(f"a picture of shape {values.shape} has no pixels")
    if values.dtype == bool:
        values = values.astype(np.uint8) * 255
    white = full_scale(values.dtype)
    count = values.shape[-1]
    if values.ndim == 3 and count in (3, 4):
        return from_samples(values)
    if values.ndim > 2 and count <= min(_MOST_BANDS, values.shape[-3] - 1):
        axes = "Q" * (values.ndim - 3) + "YXS"
        return Picture(values, axes, "rgb" if count == 3 else "bands", white=white)
    leading = "C" if values.ndim == 3 and len(values) <= _MOST_BANDS else "Q" * (values.ndim - 2)
    return Picture(values, leading + "YX", white=white)

"""A `VaryingBlur` as text: a line "# kernels N ROWS COLUMNS" and their rows, then "# weights"."""

import math
import re

import numpy as np

from unblur.core.arrays import Floats
from unblur.tasks.varying import VaryingBlur

_HEADING = re.compile(r"^# (kernels|weights) (\d+) (\d+) (\d+)\W*$", re.MULTILINE)


def rows_as_text(plane: Floats, separator: str) -> list[str]:
    """With all the digits that reading them back exactly takes."""
    return [separator.join(map(repr, row)) for row in plane.tolist()]


def to_lines(blur: VaryingBlur, separator: str) -> list[str]:
    lines = []
    for name, planes in (("kernels", blur.kernels), ("weights", blur.weights)):
        lines.append("# {} {} {} {}".format(name, *planes.shape))
        for plane in planes:
            lines += [*rows_as_text(plane, separator), ""]
    return lines[:-1]


def from_text(text: str) -> VaryingBlur:
    _, *parts = _HEADING.split(text)
    if parts[::5] != ["kernels", "weights"]:
        raise ValueError('a varying blur needs a line "# kernels", then a line "# weights"')
    arrays = []
    for name, *sides, body in (parts[:5], parts[5:]):
        numbers = re.findall(r"[^\s,]+", re.sub("#.*", "", body))
        shape = tuple(map(int, sides))
        if len(numbers) != math.prod(shape):
            raise ValueError(f"its {name} are {len(numbers):,} numbers, not {' × '.join(sides)}")
        arrays.append(np.array(numbers, np.float64).reshape(shape))
    return VaryingBlur(*arrays)

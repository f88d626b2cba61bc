"""`unblur train`: the group, and the pictures that its commands learn from."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unblur.cli.console import cause, say

if TYPE_CHECKING:
    from unblur.core.arrays import Floats

app = typer.Typer(no_args_is_help=True, help="Learn a model from your own pictures.")

Folders = Annotated[
    list[Path],
    typer.Argument(
        metavar="FOLDER...", exists=True, help="Sharp, clean pictures, or folders of them."
    ),
]


def training_pictures(folders: list[Path]) -> Iterator["Floats"]:
    """Each picture, in name order, as float32 on a 0..1 scale: (height, width, 1 or 3).

    The planes of a stack and the bands of a multi-band picture come one by one. A file that cannot
    be read is named and passed over.
    """
    import numpy as np

    from unblur.files import find_pictures, read

    found = False
    for path in (path for folder in folders for path in find_pictures(folder)):
        try:
            picture = read(path)
        except (ValueError, OSError) as error:
            say(f"Passed over: {cause(error)}")
            continue
        values = picture.fractions()
        if picture.colour == "rgb":
            planes = values.reshape(-1, *values.shape[-3:])
        else:
            bands = np.moveaxis(values, -1, 0) if picture.channel_axis else values
            planes = bands.reshape(-1, *picture.size, 1)
        for plane in planes:
            if np.isfinite(plane).all():
                found = True
                yield plane
            else:
                say(f"Passed over: {path}: a plane has missing pixels")
    if not found:
        raise ValueError(f"no pictures to learn from in {', '.join(map(str, folders))}")

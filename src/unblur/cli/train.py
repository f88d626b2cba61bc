"""`unblur train`: the group, and the pictures and kernels that its commands learn from."""

from collections.abc import Iterator
from contextlib import contextmanager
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
ModelOption = Annotated[Path, typer.Option("-o", "--output", help="The model to write.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**62, help="Seed of the random numbers.")]
StepsOption = Annotated[int, typer.Option(min=1, help="Gradient steps.")]
KernelsOption = Annotated[
    Path | None,
    typer.Option(
        "--kernels",
        metavar="FOLDER",
        exists=True,
        file_okay=False,
        help="Train mostly on the kernels in this folder, such as those of your own hand.",
    ),
]
HoldOutOption = Annotated[
    int | None,
    typer.Option(min=2, metavar="N", help="Leave out every Nth picture of the first folder."),
]


@contextmanager
def train_extra() -> Iterator[None]:
    """Around imports that need the `train` extra: names a missing package and its mend."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"training needs {error.name}: pip install 'unblur[train]'") from error


def kept_pictures(folders: list[Path], hold_out: int | None) -> Iterator[Floats]:
    """`training_pictures`, less every `hold_out`-th of the first folder."""
    for index, picture in enumerate(training_pictures(folders[:1])):
        if not hold_out or index % hold_out:
            yield picture
    if folders[1:]:
        yield from training_pictures(folders[1:])


def training_pictures(folders: list[Path]) -> Iterator[Floats]:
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


def recorded_kernels(folder: Path | None) -> list[Floats]:
    """The kernels in a folder, in name order: two odd sides each, summing to 1. None gives none.

    Those of a file come one by one. A file that holds no kernel is named and passed over.
    """
    if folder is None:
        return []
    from unblur.files.kernels import kernel_planes
    from unblur.files.reading import naming
    from unblur.tasks.kernel_cleaning import clean_kernel, trimmed

    kernels = []
    for path in sorted(path for path in folder.glob("[!.]*") if path.is_file()):
        try:
            planes = kernel_planes(path)
            with naming(path):
                kernels += [trimmed(clean_kernel(plane).taps[None])[0] for plane in planes]
        except (ValueError, OSError) as error:
            say(f"Passed over: {cause(error)}")
    if not kernels:
        raise ValueError(f"no kernels to learn from in {folder}")
    return kernels

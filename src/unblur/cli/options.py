"""Commands that work through files are dataclasses whose fields are their options.

They inherit the options that they share, and can be sent as they are to a cluster's workers.
"""

import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Argument, Option

from unblur.core.progress import Progress

if TYPE_CHECKING:
    from unblur.cli.plan import Product, Task

Record = dict[str, Any]
"""What happened to one input; `--json` prints it."""

KernelOption = Annotated[
    str | None,
    Option(
        "--kernel",
        "--psf",
        "-k",
        metavar="FILE|SPEC",
        help="The blur: a text, picture, FITS, .npy or .mat file, or motion:LENGTH,DEGREES, "
        "disk:RADIUS, gaussian:SIGMA or shake:SIZE,SEED.",
    ),
]
BlurOption = Annotated[
    Literal["auto", "uniform", "varying"],
    Option(help="auto chooses between none, uniform and varying; the others always find a blur."),
]
KernelSizeOption = Annotated[
    int | None, Option(min=1, metavar="PIXELS", help="The longest that the blur can be.")
]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
OutputOption = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="A file, or a folder for several inputs. By default, beside the input.",
    ),
]
FormatOption = Annotated[
    Literal["jpg", "png", "webp", "heic", "tif", "fits", "npy"] | None,
    Option(help="The format of outputs that are not named. By default, the input's."),
]
DepthOption = Annotated[
    Literal["8", "16", "float"] | None,
    Option(help="How values are stored; float is never clipped. By default, as in the input."),
]
NoiseOption = Annotated[
    float | None,
    Option(min=0, metavar="LEVEL", help="The noise's standard deviation, in the file's units."),
]


class Shared(NamedTuple):
    """What is read or measured once and then holds for every input.

    `settings` spells out everything but the input that an output depends on.
    """

    keywords: dict[str, Any]
    settings: str = ""


@dataclass(frozen=True, kw_only=True)
class FileCommand:
    inputs: Annotated[
        list[Path], Argument(metavar="IN...", help="Pictures, or folders of them.", readable=False)
    ]
    encoding: Annotated[
        Literal["auto", "linear", "srgb"],
        Option(help="linear: the blur acted on the stored values. srgb: on the light behind them."),
    ] = "auto"
    mask: Annotated[
        Path | None,
        Option(metavar="FILE", help="A picture that is white where pixels are missing or bad."),
    ] = None
    hdu: Annotated[
        str | None, Option(metavar="N|NAME", help="The image to use in a FITS file.")
    ] = None
    json: Annotated[bool, Option("--json", help="Print one JSON object for each input.")] = False
    threads: Annotated[
        int | None, Option(min=1, metavar="N", help="The most cores to use for a picture.")
    ] = None
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Spread the files over this Dask scheduler's workers."),
    ] = None

    def products(self) -> list[Product]:
        """The kinds of file that are written for each input."""
        return []

    def prepare(self, tasks: list[Task]) -> Shared:
        """Check the options and read the files that they name."""
        from unblur.cli.arguments import load_mask

        return Shared({} if self.mask is None else {"mask": load_mask(self.mask)})

    def work(self, task: Task, shared: Shared, progress: Progress) -> Record:
        raise NotImplementedError

    def summary(self, record: Record) -> str:
        """What was found, for the line that reports an input."""
        raise NotImplementedError


def as_function(command: type[FileCommand]) -> Callable[..., None]:
    """The function that Typer registers. A command's own options are listed first."""

    def run(**options: Any) -> None:
        if options["threads"] and "numpy" not in sys.modules:
            # Linear algebra libraries size their own pools when they load.
            for pool in ("OMP", "OPENBLAS", "MKL"):
                os.environ[f"{pool}_NUM_THREADS"] = str(options["threads"])
        from unblur.cli.batch import run_batch

        run_batch(command(**options))

    parameters = inspect.signature(command).parameters
    names = dict.fromkeys(
        name for base in command.__mro__ for name in inspect.get_annotations(base)
    )
    ordered = [parameters[name] for name in names]
    run.__dict__["__signature__"] = inspect.Signature(ordered)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in ordered}
    run.__doc__ = command.__doc__
    return run

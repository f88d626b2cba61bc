"""`unblur demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import unblur
from unblur.cli.console import plain, progress_bar, refuse_existing
from unblur.cli.options import OverwriteOption

_CREDIT = "Photograph: astronaut Eileen Collins, by NASA, in the public domain."
_NOISE = 2.0  # grey levels


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The before and after picture.")
    ] = Path("unblur-demo.png"),
    overwrite: OverwriteOption = False,
) -> None:
    """Shake a photograph, restore it, and draw before and after."""
    import numpy as np
    from scipy.signal import fftconvolve

    from unblur.cli.arguments import wrong_call
    from unblur.files.formats import for_writing

    with wrong_call("--output"):
        for_writing(output)
    refuse_existing(output, overwrite)
    sharp = unblur.read(Path(__file__).with_name("astronaut.jpg")).pixels.astype(float)
    rng = np.random.default_rng(0)
    shake = unblur.kernels.shake(19, rng)
    blurred = fftconvolve(sharp, shake[..., None], "valid", axes=(0, 1))
    photograph = np.rint(rng.normal(blurred, _NOISE)).clip(0, 255).astype(np.uint8)

    with progress_bar("Restoring") as progress:
        result = unblur.deblur(photograph, channel_axis=-1, progress=progress)
    unblur.write(output, np.asarray(result.figure()), overwrite=overwrite)

    height, width = np.asarray(result.kernel).shape
    print(f"Shook a photograph and added noise of {_NOISE:g} grey levels.")
    found = f"a blur of {height} x {width} pixels and noise of {result.noise:.1f}"
    print(f"Told neither, unblur found {found}.")
    print(plain(f"Before and after: {output}"))
    print(_CREDIT)

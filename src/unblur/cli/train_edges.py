"""`unblur train edges`: train the kernel step of the blind estimate."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.train import (
    Folders,
    HoldOutOption,
    KernelsOption,
    kept_pictures,
    recorded_kernels,
    train_extra,
)

_REPORT_EVERY = 500


def edges(
    folders: Folders,
    output: Annotated[Path, typer.Option("-o", "--output", help="The model to write.")] = Path(
        "edges.npz"
    ),
    steps: Annotated[int, typer.Option(min=1, help="Gradient steps.")] = 11_000,
    kernels: KernelsOption = None,
    hold_out: HoldOutOption = None,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
) -> None:
    """Rebuild the two small networks with which a blur is found."""
    refuse_existing(output, overwrite)
    with train_extra():
        from unblur.training.edges import Learner, export
    from unblur.files.atomic import replacing

    pictures = kept_pictures(folders, hold_out)
    learner, cosines = Learner(pictures, recorded_kernels(kernels), seed), []
    with replacing(output, overwrite) as partial, progress_bar("Training") as progress:
        for done, cosine in enumerate(learner.learn(steps), 1):
            cosines.append(cosine)
            progress(done / steps)
            if done % _REPORT_EVERY == 0:
                say(
                    f"step {done}: cosine to the true kernels {fmean(cosines[-_REPORT_EVERY:]):.3f}"
                )
        export(learner.weights, partial)
    say(f"Wrote {output}")

"""`unblur train rtf`: learn the cascades of Regression Tree Fields."""

from pathlib import Path
from typing import Annotated

import typer

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.options import OverwriteOption
from unblur.cli.train import (
    Folders,
    HoldOutOption,
    KernelsOption,
    ModelOption,
    SeedOption,
    kept_pictures,
    recorded_kernels,
)


def rtf(
    folders: Folders,
    output: ModelOption = Path("rtf.npz"),
    steps: Annotated[
        int, typer.Option(min=1, max=20_000, help="Crops a stage; time and memory follow it.")
    ] = 3000,
    hold_out: HoldOutOption = None,
    kernels: KernelsOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Learn the tree cascades of --method rtf. Use the result with --model.

    Each stage goes to a checkpoint beside the output. After a stop, the same command resumes.
    """
    from unblur.cascade.trees.model import save
    from unblur.files.atomic import replacing
    from unblur.training.trees.cascades import Trainer

    refuse_existing(output, overwrite)
    recorded = recorded_kernels(kernels)
    pictures = list(kept_pictures(folders, hold_out))
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with replacing(output, overwrite) as partial, progress_bar("Training") as progress:
        save(Trainer(pictures, checkpoint, steps, seed, recorded, progress, say).train(), partial)
    checkpoint.unlink()
    say(f"Wrote {output}")

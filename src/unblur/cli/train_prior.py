"""`unblur train prior`."""

from pathlib import Path
from typing import Annotated

import typer

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.options import OverwriteOption
from unblur.cli.train import (
    Folders,
    HoldOutOption,
    ModelOption,
    SeedOption,
    StepsOption,
    kept_pictures,
)


def prior(
    folders: Folders,
    output: ModelOption = Path("prior.json"),
    clique: Annotated[
        int,
        typer.Option(min=2, max=7, help="Side of the cliques; 2 learns the pairwise model."),
    ] = 3,
    steps: StepsOption = 3000,
    shrink: Annotated[
        float, typer.Option(min=1, help="First make the pictures this many times smaller.")
    ] = 1.0,
    hold_out: HoldOutOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Learn a prior for the methods gibbs and mean-field. Pass it back with --prior."""
    from unblur.files.atomic import replacing
    from unblur.training.prior import learn_prior

    refuse_existing(output, overwrite)
    with replacing(output, overwrite) as partial, progress_bar("Training") as progress:
        learned = learn_prior(
            kept_pictures(folders, hold_out), clique, steps, shrink, seed, progress
        )
        partial.write_text(learned.to_json(), "utf-8")
    say(f"Wrote {output}")

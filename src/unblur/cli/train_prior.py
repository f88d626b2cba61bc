"""`unblur train prior`."""

from pathlib import Path
from typing import Annotated

import typer

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.train import Folders, training_pictures


def prior(
    folders: Folders,
    output: Annotated[Path, typer.Option("-o", "--output", help="The file to write.")] = Path(
        "prior.json"
    ),
    clique: Annotated[
        int,
        typer.Option(min=2, max=7, help="Side of the cliques; 2 learns the pairwise model."),
    ] = 3,
    steps: Annotated[int, typer.Option(min=1, help="Gradient steps.")] = 3000,
    shrink: Annotated[
        float, typer.Option(min=1, help="First make the pictures this many times smaller.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Learn a prior for the methods gibbs and mean-field. Pass it back with --prior."""
    from unblur.files.atomic import replacing
    from unblur.training.prior import learn_prior

    refuse_existing(output, overwrite)
    with replacing(output, overwrite) as partial, progress_bar("Training") as progress:
        learned = learn_prior(training_pictures(folders), clique, steps, shrink, seed, progress)
        partial.write_text(learned.to_json(), "utf-8")
    say(f"Wrote {output}")

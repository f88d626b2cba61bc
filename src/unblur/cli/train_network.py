"""`unblur train network`: train the default method's cascade, or fine-tune it."""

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
    train_extra,
)


def network(
    folders: Folders,
    output: ModelOption = Path("network.npz"),
    minutes: Annotated[float, typer.Option(min=0.001, help="How long to train, in all.")] = 30,
    start: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Go on from this model, not the shipped."),
    ] = None,
    scratch: Annotated[bool, typer.Option("--scratch", help="Start from random weights.")] = False,
    noise_only: Annotated[
        bool, typer.Option("--noise-only", help="Train a model for denoise, without blur.")
    ] = False,
    kernels: KernelsOption = None,
    hold_out: HoldOutOption = None,
    batch: Annotated[
        int | None, typer.Option(min=1, help="Crops a step: 6, or 64 on a GPU.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda; a GPU if there is one.")] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Fine-tune the default method on your pictures. Use the result with --model.

    A checkpoint is saved beside the output every minute. After a stop, the same command resumes.
    """
    if scratch and start:
        raise typer.BadParameter("--scratch and --start exclude each other")
    refuse_existing(output, overwrite)
    with train_extra():
        from unblur.training.export import export
        from unblur.training.network import Trainer, train
    from unblur.cascade.model import load
    from unblur.files.atomic import replacing

    trainer = Trainer(None if scratch else load(start, not noise_only).weights, device, seed)
    recorded = recorded_kernels(kernels)
    pictures = list(kept_pictures(folders, hold_out))
    output.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if checkpoint.exists():
        trainer.resume(checkpoint)
        say(f"Resuming from {checkpoint}, after {trainer.seconds / 60:.1f} minutes")
    with progress_bar("Training") as progress:
        train(
            trainer,
            pictures,
            checkpoint,
            minutes,
            batch,
            recorded=recorded,
            noise_only=noise_only,
            progress=progress,
            report=say,
        )
    with replacing(output, overwrite) as partial:
        export(trainer.arrays(), partial, noise_only)
    checkpoint.unlink()
    say(f"Wrote {output} after {trainer.steps} steps")

"""`unblur train local`: train the network that removes a blur from part of a picture."""

from pathlib import Path
from statistics import fmean

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.options import OverwriteOption
from unblur.cli.train import (
    Folders,
    HoldOutOption,
    ModelOption,
    SeedOption,
    StepsOption,
    kept_pictures,
    train_extra,
)

_REPORT_EVERY = 250


def local(
    folders: Folders,
    output: ModelOption = Path("local.npz"),
    steps: StepsOption = 5000,
    hold_out: HoldOutOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Learn the network and the prior of `deblur --blur local`. Use the result with --model."""
    refuse_existing(output, overwrite)
    with train_extra():
        from unblur.training.local.learn import export, learn
    from unblur.files.atomic import replacing
    from unblur.training.local.mixture import fit_mixture

    pictures = list(kept_pictures(folders, hold_out))
    scores = []
    with replacing(output, overwrite) as partial, progress_bar("Training") as progress:
        for done, (weights, *score) in enumerate(learn(pictures, steps, seed), 1):
            scores.append(score)
            progress(done / steps)
            if done % _REPORT_EVERY == 0:
                decibels, confusion = map(fmean, zip(*scores[-_REPORT_EVERY:], strict=True))
                say(f"step {done}: {decibels:.2f} dB, labels {confusion:.3f} nats")
            if done == steps:
                export(weights, fit_mixture(pictures), partial)
    say(f"Wrote {output}")

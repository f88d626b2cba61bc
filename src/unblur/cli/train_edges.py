"""`unblur train edges`: train the kernel step of the blind estimate."""

from pathlib import Path
from statistics import fmean

from unblur.cli.console import progress_bar, refuse_existing, say
from unblur.cli.options import OverwriteOption
from unblur.cli.train import (
    Folders,
    HoldOutOption,
    KernelsOption,
    ModelOption,
    SeedOption,
    StepsOption,
    kept_pictures,
    recorded_kernels,
    train_extra,
)

_REPORT_EVERY = 500


def edges(
    folders: Folders,
    output: ModelOption = Path("edges.npz"),
    steps: StepsOption = 11_000,
    kernels: KernelsOption = None,
    hold_out: HoldOutOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Rebuild the two small networks with which a blur is found."""
    refuse_existing(output, overwrite)
    with train_extra():
        from unblur.training.edges import Learner, export
    from unblur.files.atomic import replacing

    pictures = list(kept_pictures(folders, hold_out))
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

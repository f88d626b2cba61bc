"""`unblur train layers`: learn the corrections with which two layers are separated."""

from pathlib import Path
from typing import Annotated

import typer

from unblur.cli.console import refuse_existing, say
from unblur.cli.options import OverwriteOption
from unblur.cli.train import Folders, HoldOutOption, ModelOption, SeedOption, kept_pictures


def layers(
    folders: Folders,
    output: ModelOption = Path("layers.json"),
    mixtures: Annotated[
        int, typer.Option(min=1, max=1000, help="Sums of two crops; each takes 16 MB.")
    ] = 300,
    hold_out: HoldOutOption = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Rebuild the perceptrons of `unblur separate`."""
    from unblur.bayes.corrections import to_json
    from unblur.files.atomic import replacing
    from unblur.training.separation import rebuild

    def report(number: int, gain: float) -> None:
        say(f"round {number}: {gain:.2f} dB gained on the training mixtures")

    refuse_existing(output, overwrite)
    with replacing(output, overwrite) as partial:
        corrections = rebuild(kept_pictures(folders, hold_out), mixtures, seed, report)
        partial.write_text(to_json(corrections), "utf-8")
    say(f"Wrote {output}")

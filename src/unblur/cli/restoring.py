"""The options that `deblur` and `denoise` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from unblur.cli.options import (
    DepthOption,
    FileCommand,
    FormatOption,
    NoiseOption,
    OutputOption,
    OverwriteOption,
    Record,
    Shared,
)
from unblur.core.progress import Progress

if TYPE_CHECKING:
    from unblur.cli.plan import Product, Task

_LEVELS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class RestoringCommand(FileCommand):
    output: OutputOption = None
    overwrite: OverwriteOption = False
    format: FormatOption = None
    depth: DepthOption = None
    crop: Annotated[
        str | None,
        Option(metavar="LEFT,TOP,WIDTH,HEIGHT", help="Preview this region only."),
    ] = None
    report: Annotated[
        str | None,
        Option(metavar="FILE", help="Also draw before, after, kernel, noise and uncertainty."),
    ] = None
    uncertainty: Annotated[
        str | None,
        Option(metavar="FILE", help="Also write each pixel's standard deviation, as floats."),
    ] = None
    series: Annotated[
        bool, Option("--series", help="Hold the first picture's blur and noise for all the others.")
    ] = False
    noise: NoiseOption = None
    strength: Annotated[
        float, Option(min=0, metavar="X", help="Above 1 is smoother, below 1 keeps more grain.")
    ] = 1.0
    model: Annotated[
        Path | None,
        Option(metavar="PATH", help="A model from `unblur train network`, `rtf` or `local`."),
    ] = None
    prior: Annotated[
        str,
        Option(metavar="foe|pairwise|FILE", help="For gibbs and mean-field; see `train prior`."),
    ] = "foe"
    seed: Annotated[int, Option(min=0, metavar="N", help="The randomness of gibbs.")] = 0

    def products(self) -> list[Product]:
        from unblur.cli.outputs import drawings, picture_product, uncertainty_product

        mark = "denoised" if self.function == "denoise" else "deblurred"
        mark += "-crop" if self.crop else ""
        output = picture_product(self.output, self.format, self.depth, mark)
        errors = [] if self.uncertainty is None else [uncertainty_product(self.uncertainty)]
        return [output, *errors, *drawings(report=self.report)]

    @property
    def function(self) -> str:
        """The library's function, which the command is named after."""
        return type(self).__name__.lower()

    def prepare(self, tasks: list[Task]) -> Shared:
        from unblur.cli.pipeline import prepare

        return prepare(self, tasks, super().prepare(tasks).keywords | self.own_keywords())

    def own_keywords(self) -> dict[str, object]:
        raise NotImplementedError

    def work(self, task: Task, shared: Shared, progress: Progress) -> Record:
        from unblur.cli.pipeline import restore_file

        return restore_file(self, task, shared, progress)

    def summary(self, record: Record) -> str:
        if record["unchanged"] and "regions" in record:
            return "left as it was (--where marks a blurred region; add --overwrite)"
        if record["unchanged"]:
            return "left as it was (try --overwrite with --blur uniform, or local if a part moved)"
        height, width = record["kernel_size"]
        kernel = f"kernel {height} x {width}, " if height * width > 1 else ""
        kernel = f"varying {kernel}" if record["varying"] else kernel
        if "regions" in record:
            kernel = "".join(
                "kernel {} x {} in {:.0%}, ".format(*region["kernel_size"], region["share"])
                for region in record["regions"]
            )
        levels = record["channel_noise"]
        levels = (
            levels if len(set(levels)) > 1 and len(levels) <= _LEVELS_SHOWN else [record["noise"]]
        )
        noise = " / ".join(f"{level:.3g}" for level in levels)
        return f"{kernel}noise {noise}, encoding {record['encoding']}"

"""`unblur kernel`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import unblur
from unblur.cli.options import (
    BlurOption,
    FileCommand,
    KernelSizeOption,
    OverwriteOption,
    Record,
    Shared,
)
from unblur.core.progress import Progress

if TYPE_CHECKING:
    from unblur.cli.plan import Product, Task


@dataclass(frozen=True, kw_only=True)
class Kernel(FileCommand):
    """Find each picture's blur, and save it for `unblur deblur --kernel`."""

    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .txt, .csv, .npy, .tif, .fits or .png file, or a folder for several inputs. "
            "By default, text beside the input.",
        ),
    ] = None
    overwrite: OverwriteOption = False
    blur: BlurOption = "auto"
    kernel_size: KernelSizeOption = None

    def products(self) -> list["Product"]:
        from unblur.cli.plan import Product, split_name
        from unblur.files.kernels import check_kernel_output

        def name(source: Path) -> str:
            return f"{split_name(source)[0]}.txt"

        return [Product("output", self.output, "kernel", name, check_kernel_output)]

    def prepare(self, tasks: list["Task"]) -> Shared:
        from unblur.cli.stamps import spelled

        keywords = super().prepare(tasks).keywords
        return Shared(
            keywords,
            spelled(keywords, "kernel", self.encoding, self.hdu, self.blur, self.kernel_size),
        )

    def work(self, task: "Task", shared: Shared, progress: Progress) -> Record:
        from unblur.cli.stamps import is_stamped, stamp_for
        from unblur.cli.subject import Subject
        from unblur.files.kernels import is_text, save_kernel
        from unblur.tasks.blind import find_blur
        from unblur.tasks.job import thread_limit
        from unblur.tasks.source import Source
        from unblur.tasks.varying import VaryingBlur

        stamp, target = stamp_for(task.source, shared.settings), task.targets["output"]
        picture = unblur.read(task.source, hdu=self.hdu)
        subject = Subject.of(picture, self, shared.keywords)
        layout = dict(subject.keywords)
        encoding = layout.pop("encoding")
        with thread_limit(layout.pop("threads")):
            source = Source.of(subject.image, **layout)
            kernel, reason = find_blur(source, encoding, self.blur, self.kernel_size, progress)
        level = unblur.estimate_noise(subject.image, kernel, **subject.keywords) * subject.unit
        if self.overwrite or not is_stamped(target, stamp):
            save_kernel(target, kernel, self.overwrite, stamp, estimated=True)
        notes = [*picture.notes, *([reason] if reason else [])]
        varying = isinstance(kernel, VaryingBlur)
        if varying and not is_text(target):
            notes.append("The blur varies, so this file only shows it. Save it as .txt to use it.")
        return {
            "noise": level,
            "kernel_size": kernel.kernels.shape[1:]
            if isinstance(kernel, VaryingBlur)
            else kernel.shape,
            "varying": varying,
            "encoding": encoding,
            "notes": notes,
        }

    def summary(self, record: Record) -> str:
        return "kernel {} x {}".format(*record["kernel_size"])

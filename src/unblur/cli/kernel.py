"""`unblur kernel`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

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
    from unblur.core.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Kernel(FileCommand):
    """Find each picture's blur, and save it for `deblur --kernel`."""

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
    point_source: Annotated[
        bool,
        Option(
            "--point-source",
            help="The picture is of an LED, beads or stars: measure the blur from their shape.",
        ),
    ] = False

    def products(self) -> list[Product]:
        from unblur.cli.outputs import kernel_product

        return [kernel_product("output", self.output)]

    def prepare(self, tasks: list[Task]) -> Shared:
        from unblur.cli.stamps import spelled

        if self.point_source and (self.blur != "auto" or self.kernel_size):
            raise BadParameter("--blur and --kernel-size do not go with --point-source")
        keywords = super().prepare(tasks).keywords
        deciding = self.encoding, self.hdu, self.blur, self.kernel_size, self.point_source
        return Shared(keywords, spelled(keywords, "kernel", *deciding))

    def work(self, task: Task, shared: Shared, progress: Progress) -> Record:
        from unblur.cli.outputs import kernel_notes
        from unblur.cli.stamps import is_stamped, stamp_for
        from unblur.cli.subject import Subject
        from unblur.files.kernels import save_kernel
        from unblur.tasks.blind import find_blur
        from unblur.tasks.job import thread_limit
        from unblur.tasks.point_source import measure_kernels
        from unblur.tasks.varying import VaryingBlur

        stamp, target = stamp_for(task.source, shared.settings), task.targets["output"]
        picture = unblur.read(task.source, hdu=self.hdu)
        # A dark frame has too little in it to judge its encoding by.
        presumed = self.point_source and self.encoding == "auto"
        given = {"encoding": picture.presumed_encoding} if presumed else {}
        subject = Subject.of(picture, self, shared.keywords | given)
        source, encoding = subject.source(), subject.keywords["encoding"]
        kernel: Floats | VaryingBlur
        if self.point_source:
            kernels, notes = measure_kernels(source, encoding)
            kernel, level = kernels[0] if len(kernels) == 1 else kernels, None
        else:
            with thread_limit(self.threads):
                kernel, reason = find_blur(source, encoding, self.blur, self.kernel_size, progress)
            notes = [reason] if reason else []
            level = unblur.estimate_noise(subject.image, kernel, **subject.keywords) * subject.unit
        if self.overwrite or not is_stamped(target, stamp):
            save_kernel(target, kernel, self.overwrite, stamp, estimated=not self.point_source)
        taps = kernel.kernels if isinstance(kernel, VaryingBlur) else kernel
        return {
            "noise": level,
            "kernel_size": taps.shape[-2:],
            "varying": isinstance(kernel, VaryingBlur),
            "encoding": encoding,
            "notes": [*picture.notes, *notes, *kernel_notes(kernel, target)],
        }

    def summary(self, record: Record) -> str:
        return "varying " * record["varying"] + "kernel {} x {}".format(*record["kernel_size"])

"""`unblur simulate`."""

import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

import unblur
from unblur.cli.options import (
    DepthOption,
    FileCommand,
    FormatOption,
    KernelOption,
    OutputOption,
    OverwriteOption,
    Record,
    Shared,
)
from unblur.core.progress import Progress, portion

if TYPE_CHECKING:
    from unblur.cli.plan import Product, Task
    from unblur.files import Picture

_SHAKE = 25


@dataclass(frozen=True, kw_only=True)
class Simulate(FileCommand):
    """Blur sharp pictures and add noise. They lose the border that the blur reaches across."""

    output: OutputOption = None
    overwrite: OverwriteOption = False
    kernel: KernelOption = None
    kernel_size: Annotated[
        int | None,
        Option(
            min=1,
            metavar="PIXELS",
            help=f"Without --kernel, the side of each picture's random shake; {_SHAKE} by default.",
        ),
    ] = None
    noise: Annotated[
        float | None,
        Option(
            min=0,
            metavar="LEVEL",
            help="The noise's standard deviation, in the file's units. By default 0.5% of white.",
        ),
    ] = None
    seed: Annotated[int, Option(min=0, metavar="N", help="The randomness of shake and noise.")] = 0
    save_kernel: Annotated[
        str | None, Option(metavar="FILE", help="Also write the kernel that was used.")
    ] = None
    save_sharp: Annotated[
        str | None, Option(metavar="FILE", help="Also write the input, cut to match the output.")
    ] = None
    format: FormatOption = None
    depth: DepthOption = None

    def products(self) -> list[Product]:
        from unblur.cli.outputs import kernel_product, picture_product

        sharp = picture_product(self.save_sharp, self.format, self.depth, "", "save-sharp")
        further = kernel_product("save-kernel", self.save_kernel), sharp
        output = picture_product(self.output, self.format, self.depth, "blurred")
        return [output, *(product for product in further if product.given is not None)]

    def prepare(self, tasks: list[Task]) -> Shared:
        from unblur.cli.arguments import load_kernel, wrong_call
        from unblur.cli.stamps import spelled
        from unblur.core.checks import check_number

        if self.kernel is not None and self.kernel_size is not None:
            raise BadParameter("--kernel-size is that of a random shake, not of a --kernel")
        with wrong_call():
            check_number("--noise", self.noise or 0)
        known = {} if self.kernel is None else {"kernel": load_kernel(self.kernel)}
        keywords = super().prepare(tasks).keywords | known
        deciding = self.encoding, self.hdu, self.depth, self.kernel_size, self.noise, self.seed
        return Shared(keywords, spelled(keywords, "simulate", *deciding))

    def work(self, task: Task, shared: Shared, progress: Progress) -> Record:
        import numpy as np

        from unblur.cli.outputs import DEPTHS
        from unblur.cli.stamps import is_stamped, stamp_for
        from unblur.cli.subject import Subject, restored
        from unblur.files.kernels import save_kernel
        from unblur.files.writing import check_output, save
        from unblur.tasks.kernel_input import known_blur
        from unblur.tasks.simulate import spoil

        stamp = stamp_for(task.source, shared.settings)
        picture = unblur.read(task.source, hdu=self.hdu)
        check_output(task.targets["output"], picture, DEPTHS[self.depth])
        # By its pixels, so that a picture gets the same shake alone, renamed or in any batch.
        rng = np.random.default_rng([self.seed, zlib.crc32(picture.pixels.copy("C").data)])
        kernel = shared.keywords.get("kernel")
        if kernel is None:
            size = self.kernel_size or max(min(_SHAKE, min(picture.size) // 4), 1)
            kernel = unblur.kernels.shake(size, rng)
        parts = [picture, *picture.others]
        sharp, spoiled, records = [], [], []
        for number, part in enumerate(parts):
            given = shared.keywords | {"encoding": self._encoding(part)}
            subject = Subject.of(part, self, given)
            source = subject.source()
            blur = known_blur(kernel, source)
            level = None if self.noise is None else self.noise / subject.unit
            share = portion(progress, number / len(parts), (number + 1) / len(parts))
            image, region, levels = spoil(source, blur, level, given["encoding"], rng, share)
            sharp.append(part.cropped(*region))
            spoiled.append(restored(sharp[-1], subject.in_file_units(image)))
            records.append((blur, float(np.nanmean(levels)) * subject.unit))

        blur, noise = records[0]
        notes = list(picture.notes)
        for key, target in task.targets.items():
            if not self.overwrite and is_stamped(target, stamp):
                continue
            if key == "save-kernel":
                shared_by_all = all(each is blur.channels[0] for each in blur.channels)
                used: Any = blur.channels[0] if shared_by_all else blur.channels
                save_kernel(target, used, self.overwrite, stamp)
                continue
            first, *others = spoiled if key == "output" else sharp
            whole, dtype = replace(first, others=tuple(others)), DEPTHS[self.depth]
            notes += save(target, whole, dtype=dtype, overwrite=self.overwrite, stamp=stamp).notes
        return {
            "noise": noise,
            "kernel_size": (np.subtract(picture.size, sharp[0].size) + 1).tolist(),
            "encoding": self._encoding(picture),
            "notes": list(dict.fromkeys(notes)),
        }

    def summary(self, record: Record) -> str:
        return "kernel {} x {}, noise {noise:.3g}, encoding {encoding}".format(
            *record["kernel_size"], **record
        )

    def _encoding(self, picture: Picture) -> Any:
        return picture.presumed_encoding if self.encoding == "auto" else self.encoding

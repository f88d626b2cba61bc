"""`unblur deblur`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

from unblur.cli.options import KernelOption, KernelSizeOption
from unblur.cli.restoring import RestoringCommand

if TYPE_CHECKING:
    from unblur.cli.plan import Product


@dataclass(frozen=True, kw_only=True)
class Deblur(RestoringCommand):
    """Sharpen blurred pictures. The blur and the noise are found unless they are given."""

    kernel: KernelOption = None
    blur: Annotated[
        Literal["auto", "uniform", "varying", "local"],
        Option(
            help="uniform is one blur for the frame, and varying a shake with roll; auto chooses "
            "between those and none. local is for things that moved or are out of focus."
        ),
    ] = "auto"
    kernel_size: KernelSizeOption = None
    method: Annotated[
        Literal["network", "rtf", "gibbs", "mean-field"],
        Option(help="The network is the fastest and the best."),
    ] = "network"
    save_kernel: Annotated[
        str | None,
        Option(metavar="FILE", help="Also save the blur that was found, to use with --kernel."),
    ] = None
    where: Annotated[
        Path | None,
        Option(metavar="FILE", help="For --blur local: a rough mask, white where it is blurred."),
    ] = None
    finish: Annotated[
        Literal["network", "sparse"],
        Option(help="For --blur local: what restores the regions. The network is better."),
    ] = "network"
    labels: Annotated[
        str | None,
        Option(metavar="FILE", help="For --blur local: also draw the regions; black is sharp."),
    ] = None
    save_kernels: Annotated[
        str | None,
        Option(metavar="FILE", help="For --blur local: also draw each region's kernel."),
    ] = None

    def products(self) -> list[Product]:
        from unblur.cli.outputs import drawings, kernel_product

        found = [kernel_product("save-kernel", self.save_kernel)] if self.save_kernel else []
        shown = drawings(labels=self.labels, kernels=self.save_kernels)
        return super().products() + found + shown

    def own_keywords(self) -> dict[str, object]:
        from unblur.cli.arguments import found_blind, load_kernel

        local = self._local_keywords()
        if self.kernel is None:
            blind = {"blur": self.blur, "kernel_size": self.kernel_size}
            return {"method": self.method} | blind | local
        finding = {
            "--kernel-size": self.kernel_size,
            "--blur": self.blur != "auto",
            "--save-kernel": self.save_kernel,
        }
        for option, given in finding.items():
            if given:
                raise BadParameter(f"{option} is for a blur that is to be found, not a --kernel")
        # What `unblur kernel` saved is trusted no more than if it had been found here.
        kernel, estimated = load_kernel(self.kernel), found_blind(self.kernel)
        return {"method": self.method, "kernel": kernel, "kernel_estimated": estimated}

    def _local_keywords(self) -> dict[str, object]:
        from unblur.cli.arguments import load_mask

        local = self.blur == "local"
        needing = {
            "--where": self.where,
            "--finish": self.finish != "network",
            "--labels": self.labels,
            "--save-kernels": self.save_kernels,
        }
        excluded = {
            "--kernel": self.kernel,
            "--save-kernel": self.save_kernel,
            "--series": self.series,
            "--uncertainty": self.uncertainty,
            f"--method {self.method}": self.method != "network",
        }
        for option, given in (excluded if local else needing).items():
            if given:
                raise BadParameter(
                    f"{option} {'does not go with' if local else 'needs'} --blur local"
                )
        if not local:
            return {}
        return {"finish": self.finish, "where": self.where and load_mask(self.where, "--where")}

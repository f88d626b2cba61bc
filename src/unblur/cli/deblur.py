"""`unblur deblur`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from unblur.cli.options import BlurOption, KernelOption, KernelSizeOption
from unblur.cli.restoring import RestoringCommand


@dataclass(frozen=True, kw_only=True)
class Deblur(RestoringCommand):
    """Sharpen blurred pictures. The blur and the noise are found unless they are given."""

    kernel: KernelOption = None
    blur: BlurOption = "auto"
    kernel_size: KernelSizeOption = None
    method: Annotated[
        Literal["network", "rtf", "gibbs", "mean-field"],
        Option(help="The network is the fastest and the best."),
    ] = "network"

    def own_keywords(self) -> dict[str, object]:
        from unblur.cli.arguments import load_kernel
        from unblur.cli.stamps import SIGNATURE, is_stamped
        from unblur.files.kernels import TITLE

        if self.kernel is None:
            return {"method": self.method, "blur": self.blur, "kernel_size": self.kernel_size}
        if self.kernel_size is not None:
            raise BadParameter("--kernel-size bounds a blur that is to be found, not a --kernel")
        # What `unblur kernel` saved is trusted no more than if it had been found here.
        estimated = is_stamped(Path(self.kernel), f"{TITLE} {SIGNATURE}")
        kernel = load_kernel(self.kernel)
        return {"method": self.method, "kernel": kernel, "kernel_estimated": estimated}

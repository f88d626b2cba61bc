"""Turn a blurred or noisy picture into a sharp one, with nothing to tune.

Names are imported on first use, so that ``import unblur`` and ``unblur --help`` load no NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unblur import kernels, variational
    from unblur.files import LossWarning, Picture, read, read_kernel, write, write_kernel
    from unblur.tasks.encoding import find_encoding
    from unblur.tasks.estimate import estimate_kernel, estimate_noise
    from unblur.tasks.layers import Layers, separate_layers
    from unblur.tasks.restore import deblur, denoise
    from unblur.tasks.result import Result
    from unblur.tasks.varying import VaryingBlur

__all__ = [
    "Layers",
    "LossWarning",
    "Picture",
    "Result",
    "VaryingBlur",
    "deblur",
    "denoise",
    "estimate_kernel",
    "estimate_noise",
    "find_encoding",
    "kernels",
    "read",
    "read_kernel",
    "separate_layers",
    "variational",
    "write",
    "write_kernel",
]

_HOMES = {
    "Layers": "tasks.layers",
    "LossWarning": "files",
    "Picture": "files",
    "Result": "tasks.result",
    "VaryingBlur": "tasks.varying",
    "deblur": "tasks.restore",
    "denoise": "tasks.restore",
    "estimate_kernel": "tasks.estimate",
    "estimate_noise": "tasks.estimate",
    "find_encoding": "tasks.encoding",
    "read": "files",
    "read_kernel": "files",
    "separate_layers": "tasks.layers",
    "write": "files",
    "write_kernel": "files",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"unblur.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"unblur.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("unblur")
    raise AttributeError(f"module 'unblur' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

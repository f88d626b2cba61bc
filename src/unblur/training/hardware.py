"""Where training runs, and in which numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def without_subnormals() -> Iterator[None]:
    """Subnormal numbers make a CPU many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def find_device(name: str | None) -> torch.device:
    gpus = torch.cuda.device_count()
    name = name or ("cuda" if gpus else "cpu")
    present = ["cpu", *["cuda"][:gpus], *(f"cuda:{index}" for index in range(gpus))]
    if name not in present:
        raise ValueError(f"there is no device {name!r} here, only {', '.join(present)}")
    return torch.device(name)


def fast_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it; emulating it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32

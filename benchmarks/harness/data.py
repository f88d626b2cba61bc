"""The benchmark pictures and kernels on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from harness.cases import Case
from unblur.core.arrays import Floats

_HELD_OUT_EVERY = 8


@dataclass(frozen=True)
class DataFolder:
    """Pictures come one at a time, in name order, as float64 from 0 to 1; mode is "L" or "RGB"."""

    path: Path

    def pictures(self, folder: str, mode: str) -> Iterator[Floats]:
        """Every picture of a folder, such as "bsd68" or "colour16"."""
        return _read(self._files(folder), mode)

    def held_out(self, mode: str) -> Iterator[Floats]:
        """The training photographs that no model learns from: the ones to tune on."""
        return _read(self._files("train/cid22")[::_HELD_OUT_EVERY], mode)

    def levin_kernels(self) -> list[Floats]:
        """The eight camera shakes of Levin et al. 2009, each summing to 1."""
        with np.load(self.path / "levin" / "kernels.npz") as archive:
            kernels = [archive[f"k{number}"] for number in range(1, 9)]
        return [kernel / kernel.sum() for kernel in kernels]

    def levin_captures(self) -> Iterator[Case]:
        """Their 32 real shaken photographs, which need `aligned_psnr`."""
        for file in sorted((self.path / "levin").glob("im*.npz")):
            with np.load(file) as archive:
                yield Case(archive["blurred"], archive["sharp"], archive["kernel"])

    def _files(self, folder: str) -> list[Path]:
        """A folder's pictures, without the licence or notes that lie beside them."""
        suffixes = Image.registered_extensions()
        files = (self.path / folder).iterdir()
        return sorted(file for file in files if file.suffix.lower() in suffixes)


def _read(files: Iterable[Path], mode: str) -> Iterator[Floats]:
    for file in files:
        with Image.open(file) as picture:
            yield np.asarray(picture.convert(mode)) / 255

"""The kinds of file that commands leave: pictures, uncertainties, kernels and drawings."""

from dataclasses import replace
from pathlib import Path

from unblur.cli.plan import Product, split_name
from unblur.core.arrays import Floats
from unblur.files import Picture, formats
from unblur.files.kernels import check_kernel_output, is_text
from unblur.files.picture import ICC
from unblur.tasks.varying import VaryingBlur

DEPTHS = {None: None, "8": "uint8", "16": "uint16", "float": "float32"}


def picture_product(
    given: str | None, format: str | None, depth: str | None, mark: str, key: str = "output"
) -> Product:
    """A picture in the input's format, unless `format` or `depth` calls for another."""

    def name(source: Path) -> str:
        stem, ending = split_name(source)
        kind = formats.by_suffix(source)
        if format:
            ending = f".{format}"
        elif kind in (None, formats.RAW) or not _holds(kind, depth):
            ending = ".tif"
        return stem + (".fits" if ending.lower() == ".fits.fz" else ending)

    def check(path: Path) -> None:
        kind = formats.for_writing(path)
        if format and kind is not formats.by_suffix(Path(f"a.{format}")):
            raise ValueError(f"--format {format} contradicts the name {path}")

    return Product(key, given, mark, name, check)


def uncertainty_product(given: str) -> Product:
    def name(source: Path) -> str:
        ending = "fits" if formats.by_suffix(source) is formats.FITS else "tif"
        return f"{source.name}.uncertainty.{ending}"

    def check(path: Path) -> None:
        if formats.for_writing(path).types:
            raise ValueError(f"{path}: --uncertainty writes floats; use .tif, .fits or .npy")

    return Product("uncertainty", given, "", name, check)


def kernel_product(key: str, given: str | None) -> Product:
    def name(source: Path) -> str:
        return f"{split_name(source)[0]}.txt"

    return Product(key, given, "kernel", name, check_kernel_output)


def kernel_notes(kernel: Floats | VaryingBlur, target: Path) -> list[str]:
    """What to know about a kernel file before passing it to `--kernel`."""
    if isinstance(kernel, VaryingBlur) and not is_text(target):
        return [f"The blur varies, so {target.name} only shows it. Save it as .txt to use it."]
    if not isinstance(kernel, VaryingBlur) and kernel.size == 1:
        return [f"{target.name} holds no blur; --blur uniform saves the likeliest all the same."]
    return []


def drawings(**given: str | None) -> list[Product]:
    """Further pictures that were asked for, by their keys."""
    return [
        Product(key, path, "", f"{{0.name}}.{key}.png".format, formats.for_writing)
        for key, path in given.items()
        if path is not None
    ]


def _holds(kind: formats.Format | None, depth: str | None) -> bool:
    return kind is None or depth is None or not kind.types or DEPTHS[depth] in kind.types


def error_map(picture: Picture, std: Floats) -> Picture:
    """Standard deviations, with the picture's axes, pixel size and coordinates."""
    of_the_values = (ICC, formats.FITS_EXTENSIONS, formats.PNG_COLOUR, formats.HEIC_COLOUR)
    metadata = {name: item for name, item in picture.metadata.items() if name not in of_the_values}
    return replace(picture, alpha=None, metadata=metadata).holding(std)

"""The files that a restoration leaves: the picture, its uncertainty, its report and its labels."""

from dataclasses import replace
from pathlib import Path

from unblur.cli.plan import Product, split_name
from unblur.cli.restoring import RestoringCommand
from unblur.core.arrays import Floats
from unblur.files import Picture, formats
from unblur.files.picture import ICC

DEPTHS = {None: None, "8": "uint8", "16": "uint16", "float": "float32"}


def products(command: RestoringCommand, mark: str) -> list[Product]:
    def output_name(source: Path) -> str:
        stem, ending = split_name(source)
        kind = formats.by_suffix(source)
        if command.format:
            ending = f".{command.format}"
        elif kind in (None, formats.RAW) or not _holds(kind, command.depth):
            ending = ".tif"
        return stem + (".fits" if ending.lower() == ".fits.fz" else ending)

    def check_output(path: Path) -> None:
        kind = formats.for_writing(path)
        if command.format and kind is not formats.by_suffix(Path(f"a.{command.format}")):
            raise ValueError(f"--format {command.format} contradicts the name {path}")

    def uncertainty_name(source: Path) -> str:
        ending = "fits" if formats.by_suffix(source) is formats.FITS else "tif"
        return f"{source.name}.uncertainty.{ending}"

    def check_uncertainty(path: Path) -> None:
        if formats.for_writing(path).types:
            raise ValueError(f"{path}: --uncertainty writes floats; use .tif, .fits or .npy")

    mark += "-crop" if command.crop else ""
    further = [
        Product("uncertainty", command.uncertainty, "", uncertainty_name, check_uncertainty),
        Product("report", command.report, "", "{0.name}.report.png".format, formats.for_writing),
    ]
    output = Product("output", command.output, mark, output_name, check_output)
    return [output, *(product for product in further if product.given is not None)]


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

"""What the command loses by working out the encoding itself, and by writing its result to a file.

    python benchmarks/encoding.py DATA_FOLDER

Each picture is saved, and restored by the command with its kernel and no other option. The library
then restores the same pixels, told the right encoding, and its result is scored unrounded.
"""

import contextlib
import io
import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Case, argument_parser, camera, known_blur, print_header, print_row, psnr
from PIL import Image

import unblur
from unblur.cli import app
from unblur.core.encoding import Encoding


def compare(case: Case, source: Path, encoding: Encoding) -> tuple[bool, float, float]:
    """Whether the command chose `encoding`, then its score and the library's."""
    kernel = source.with_name("kernel.npy")
    np.save(kernel, case.kernel)
    Image.fromarray(np.rint(255 * case.observed).astype(np.uint8)).save(source, quality=90)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        arguments = ["deblur", str(source), "--kernel", str(kernel), "--json", "--overwrite"]
        app(arguments, standalone_mode=False)
    record = json.loads(printed.getvalue())
    picture = unblur.read(source)
    result = unblur.deblur(
        picture.pixels, case.kernel, encoding=encoding, channel_axis=picture.channel_axis
    )
    images = unblur.read(record["output"]).pixels, result.image
    command, library = (psnr(image / 255, case.sharp) for image in images)
    return record["encoding"] == encoding, command, library


def row(name: str, cases: Iterable[Case], suffix: str, encoding: Encoding) -> None:
    with TemporaryDirectory() as folder:
        found = [compare(case, Path(folder, f"blurred{suffix}"), encoding) for case in cases]
    right, command, library = np.transpose(found)
    chosen = f"{right.sum():.0f} of {len(right)}"
    print_row(name, chosen, command.mean(), library.mean(), (library - command).max())


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    data, kernels = args.data, args.data.levin_kernels()
    print_header("Files", "Right encoding", "Command, dB", "Library, dB", "Largest loss, dB")
    cases = camera(data.pictures("colour16", "RGB"), kernels)
    row("Camera JPEGs, colour16", islice(cases, args.limit), ".jpg", "srgb")
    for folder, mode in (("colour16", "RGB"), ("bsd68", "L")):
        cases = known_blur(data.pictures(folder, mode), kernels, 2.55)
        row(f"Synthetic PNGs, {folder}", islice(cases, args.limit), ".png", "linear")


if __name__ == "__main__":
    main()

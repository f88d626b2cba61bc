"""Time and peak memory of every public function and command, at three sizes, in grey and colour.

Each cell is a process of its own. A function is timed after one call on a small picture; a command
is timed from the start of its process. The pictures are mosaics of colour16 under a shake.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import DataFolder, argument_parser, known_blur, print_header, print_row
from harness.cases import mosaic
from harness.processes import run_python
from PIL import Image
from scipy import ndimage

import unblur

SIDES = (128, 512, 2000)
KERNEL = unblur.kernels.shake(17, rng=4)


def marks(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Strong edges in two sets of stripes, as strokes would mark them."""
    steep = ndimage.gaussian_gradient_magnitude(np.atleast_3d(image).mean(2), 1)
    strong, stripes = steep > np.quantile(steep, 0.9), np.arange(len(image))[:, None] // 8 % 4
    return strong & (stripes == 0), strong & (stripes == 2)


def stars(image: np.ndarray) -> np.ndarray:
    rng, sky = np.random.default_rng(0), np.zeros(image.shape)
    sky[20:-20:45, 20:-20:45] = 500
    return ndimage.gaussian_filter(sky, 1.5, axes=(0, 1)) + rng.normal(10, 0.1, image.shape)


def restoring(function, *arguments, **options):
    return lambda image, **axis: lambda: function(image, *arguments, **options, **axis)


# Each takes the picture and its channel axis, and gives the call to time.
FUNCTIONS = {
    **{
        f"deblur, {method}": restoring(unblur.deblur, KERNEL, method=method)
        for method in ("network", "rtf", "mean-field", "gibbs")
    },
    "deblur, uncertainty": restoring(unblur.deblur, KERNEL, uncertainty=True),
    **{
        f"deblur, blur {blur}": restoring(unblur.deblur, blur=blur)
        for blur in ("auto", "varying", "local")
    },
    "deblur, blind rtf": restoring(unblur.deblur, method="rtf"),
    **{
        f"denoise, {method}": restoring(unblur.denoise, method=method)
        for method in ("network", "rtf", "tv", "mean-field", "gibbs")
    },
    "estimate_noise": restoring(unblur.estimate_noise),
    "estimate_kernel": restoring(unblur.estimate_kernel),
    "find_encoding": restoring(unblur.find_encoding, KERNEL),
    "separate_layers": lambda x, **axis: restoring(unblur.separate_layers, *marks(x))(x, **axis),
    "from_point_source": lambda x, **axis: restoring(unblur.kernels.from_point_source)(
        stars(x), **axis
    ),
    "variational.denoise": restoring(unblur.variational.denoise),
    "variational.energy": lambda x, **axis: restoring(unblur.variational.energy, x)(x, **axis),
    "variational.sample, 60 sweeps": restoring(unblur.variational.sample, sweeps=50, burn_in=10),
}
COMMANDS = {
    "unblur deblur --kernel": "deblur IN --kernel shake:17,4 -o OUT.png",
    "unblur deblur": "deblur IN -o OUT.png",
    "unblur denoise": "denoise IN -o OUT.png",
    "unblur kernel": "kernel IN -o OUT.txt",
    "unblur noise": "noise IN",
    "unblur simulate": "simulate IN -o OUT.png",
    "unblur separate": "separate IN MARKS -o OUT",
}


def make_picture(data: DataFolder, side: int, mode: str, path: Path) -> None:
    """Write a shaken PNG, and beside it a copy with red and blue strokes."""
    size = side + len(KERNEL) - 1
    # The first picture is of star trails, which would be taken for a roll of the camera.
    pictures = islice(data.pictures("colour16", mode), 1, None)
    case = next(known_blur([mosaic(pictures, size, size)], [KERNEL], 2.55))
    picture = Image.fromarray(np.rint(255 * case.observed).astype(np.uint8))
    picture.save(path, compress_level=1)
    painted = np.array(picture.convert("RGB"))
    for strokes, colour in zip(marks(case.observed), ((255, 0, 0), (0, 0, 255)), strict=True):
        painted[strokes] = colour
    Image.fromarray(painted).save(path.with_stem(f"{path.stem}-marks"), compress_level=1)


def time_function(name: str, path: str) -> None:
    image = np.asarray(Image.open(path)) / np.float32(255)
    axis = {"channel_axis": -1 if image.ndim == 3 else None}
    FUNCTIONS[name](image[:72, :72], **axis)()
    call = FUNCTIONS[name](image, **axis)
    start = time.perf_counter()
    call()
    print(time.perf_counter() - start)


def measure(name: str, source: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    if name in FUNCTIONS:
        cost = run_python([__file__, "--call", name, source], False)
        return float(cost.printed), cost.megabytes
    with TemporaryDirectory() as folder:
        files = {"IN": source, "MARKS": source.with_stem(f"{source.stem}-marks")}
        words = [files.get(w, w.replace("OUT", f"{folder}/out")) for w in COMMANDS[name].split()]
        return run_python(["-m", "unblur", *words], False)[:2]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*FUNCTIONS, *COMMANDS], metavar="ROW")
    parser.add_argument(
        "--patience", type=float, default=np.inf, help="skip what would take more seconds"
    )
    arguments = parser.parse_args()
    columns = list(product(SIDES, ("L", "RGB")))
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as aside:
        sources = [Path(folder, f"{side}-{mode}.png") for side, mode in columns]
        for column, source in zip(columns, sources, strict=True):
            aside.submit(make_picture, arguments.data, *column, source).result()
        print_header("Seconds (peak MB)", *(f"{side}² {mode}" for side, mode in columns))
        for name in arguments.only or [*FUNCTIONS, *COMMANDS]:
            cells, rates = [], {"L": 0.0, "RGB": 0.0}
            for (side, mode), source in zip(columns, sources, strict=True):
                if side > SIDES[1] and rates[mode] * side**2 > arguments.patience:
                    cells.append("not run")
                    continue
                seconds, megabytes = measure(name, source)
                rates[mode] = seconds / side**2
                cells.append(f"{seconds:.3g} ({megabytes:.0f})")
            print_row(f"`{name}`", *cells)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        time_function(*sys.argv[2:])
    else:
        main()

"""Kernels measured from stars, against the surveys' own models of the PSF. Needs astronomy/."""

import numpy as np
from harness import argument_parser, print_header, print_row
from scipy import fft, ndimage, optimize

import unblur
from unblur.core.arrays import Floats
from unblur.tasks.kernel_cleaning import padded


def error(found: Floats, true: Floats) -> float:
    """The norm of the difference over that of the truth, at the best shift."""
    found, true = fft.fft2(padded([found, true / true.sum()]))

    def misfit(shift: Floats) -> float:
        return float(np.linalg.norm(ndimage.fourier_shift(found, shift) - true))

    return optimize.minimize(misfit, [0.1, 0.1], method="Powell").fun / np.linalg.norm(true)


def field(psf: Floats, stars: int, rng: np.random.Generator) -> Floats:
    """400 × 400 pixels with shot noise, a sloping sky, hot pixels and some saturated stars."""
    side = len(psf)
    light = np.zeros((400 + 2 * side,) * 2)
    for top, left in rng.integers(0, 400 + side, (stars, 2)):
        star = ndimage.shift(psf / psf.sum(), rng.random(2) - 0.5, order=5)
        light[top : top + side, left : left + side] += 3000 * 100 ** rng.random() * star
    counts = rng.poisson(light[side:-side, side:-side].clip(0) + np.linspace(200, 300, 400))
    return np.minimum(counts + 3000 * (rng.random(counts.shape) < 3e-4), 8000)


def main() -> None:
    folder = argument_parser(__doc__).parse_args().data.path / "astronomy"
    with np.load(folder / "hsc_cosmos_35.npz") as archive:
        bands = zip("grizy", archive["images"], archive["psfs"], strict=True)
        cases = [(f"Subaru cut-out with one star, band {band}", *rest) for band, *rest in bands]
    subaru = unblur.read(folder / "PSF_HSC.fits").pixels[2].astype(float)
    hubble = unblur.read(folder / "PSF_HST.fits").pixels[50:-50, 50:-50].astype(float)
    rng = np.random.default_rng(0)
    for name, psf in (("Subaru", subaru), ("Hubble", hubble)):
        cases += [
            (f"{n} stars drawn with {name}'s PSF", field(psf, n, rng), psf) for n in (20, 200)
        ]
    print_header("Picture", "Error", "Peak over the true peak")
    for name, picture, psf in cases:
        kernel = unblur.kernels.from_point_source(picture)
        print_row(name, f"{error(kernel, psf):.1%}", float(kernel.max() * psf.sum() / psf.max()))


if __name__ == "__main__":
    main()

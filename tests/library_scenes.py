"""Small generated pictures for the tests of the public functions."""

import numpy as np
from scipy import signal

DEBLURRING = ["network", "rtf", "gibbs", "mean-field"]
DENOISING = [*DEBLURRING, "tv"]

# Not square, not symmetric and off centre, so that a flip or a transposition shows.
ELL = (
    np.array([[0, 1, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0, 0], [0, 2, 1, 1, 1, 1, 1]] + [[0] * 7] * 2)
    / 9
)


def discs(shape, seed=0):
    """Overlapping discs of many sizes and greys between 0.1 and 0.9."""
    rng = np.random.default_rng(seed)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    picture = np.full(shape, 0.5)
    for radius in np.geomspace(max(shape) / 3, 2.5, max(shape[0] * shape[1] // 120, 4)).round():
        row, column = rng.uniform(0, shape)
        near = np.s_[
            max(int(row - radius), 0) : int(row + radius) + 1,
            max(int(column - radius), 0) : int(column + radius) + 1,
        ]
        inside = np.hypot(rows[near[0]] - row, columns[:, near[1]] - column) < radius
        picture[near][inside] = rng.uniform(0.1, 0.9)
    return picture


def blurred(kernel, shape=(40, 48), noise=0.005, seed=0):
    """An observed picture and the sharp one; the border holds light from outside the frame."""
    rows, columns = np.shape(kernel)
    scene = discs((shape[0] + rows - 1, shape[1] + columns - 1), seed)
    observed = signal.convolve(scene, kernel, "valid")
    observed += noise * np.random.default_rng(seed).standard_normal(shape)
    top, left = (rows - 1) // 2, (columns - 1) // 2
    return observed, scene[top : top + shape[0], left : left + shape[1]]


def noisy(shape=(40, 48), noise=0.05, seed=0):
    return blurred(np.ones((1, 1)), shape, noise, seed)


def psnr(result, sharp):
    return -10 * np.log10(np.mean((result - sharp) ** 2))

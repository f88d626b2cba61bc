"""What a camera does to light, with settings drawn at random. Channels come first."""

import io

import numpy as np
from PIL import Image

from unblur.core.arrays import Floats


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def lit(light: Floats, rng: np.random.Generator, lamps: float = 0.13) -> Floats:
    """Give highlights back the brightness that the photograph clipped, and add some lamps."""
    if rng.random() < 0.3:
        light = light * np.float32(rng.uniform(1, 1.6))
    if rng.random() < 0.8:
        knee, peak = rng.uniform(0.8, 0.97), log_uniform(1.5, 7, rng)
        light = light * (1 + (peak - 1) * np.clip((light - knee) / (1 - knee), 0, 1))
    if rng.random() < lamps:
        light = light * np.float32(rng.uniform(0.1, 1))
        side = light.shape[-1]
        rows, columns = np.ogrid[:side, :side]
        for row, column in rng.uniform(0, side, (rng.integers(1, 5), 2)):
            lamp = np.hypot(rows - row, columns - column) < rng.uniform(0.8, 4)
            light[:, lamp] = log_uniform(2, 30, rng) * rng.uniform(0.5, 1, (len(light), 1))
    return light


def compressed(value: Floats, rng: np.random.Generator) -> Floats:
    """sRGB values as they come back from an 8-bit file."""
    levels = np.rint(255 * np.clip(np.moveaxis(value, 0, 2), 0, 1)).astype(np.uint8)
    if rng.random() < 0.88:
        file = io.BytesIO()
        quality = int(rng.integers(85, 97) if rng.random() < 0.75 else rng.integers(65, 100))
        sampling = int(rng.choice([2, 2, 2, 2, 1, 0]))
        top, left = rng.integers(16, size=2)
        moved = np.pad(levels, ((top, 0), (left, 0), (0, 0)), "edge").squeeze()
        Image.fromarray(moved).save(file, "JPEG", quality=quality, subsampling=sampling)
        levels = np.atleast_3d(np.asarray(Image.open(file)))[top:, left:]
    return np.moveaxis(levels, 2, 0) / np.float32(255)

"""Batches of degraded scenes with their answers.

Scenes are blurred on a periodic frame, so that every pixel teaches whatever the kernel's size.
Some have their margins hidden, which is what a real picture's edge looks like to the cascade.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike
from scipy import ndimage

from unblur.cascade.data_step import PHOTOGRAPH_BEND, Problem, stabilise, white
from unblur.cascade.traits import describe
from unblur.core import kernels
from unblur.core.arrays import Floats, Mask
from unblur.core.encoding import to_light, to_srgb
from unblur.core.missing import fill_missing
from unblur.core.noise import CLIPPED_EXCESS, PHOTOGRAPH_CLIP
from unblur.training.blurs import misjudge, random_kernel
from unblur.training.camera import compressed, lit, log_uniform
from unblur.training.scenes import Scenes

SIDE = 80
_KERNELS = 6000
_UNBLURRED_SHARE = 0.08


class Kind(NamedTuple):
    """What the examples of a batch share. `sensor` names the method that exposes them."""

    channels: int
    sensor: str

    @property
    def needs_blur(self) -> bool:
        return self.sensor in ("camera", "lamps")


MIX = {
    Kind(1, "plain"): 0.53,
    Kind(1, "lamps"): 0.025,
    Kind(3, "plain"): 0.16,
    Kind(3, "camera"): 0.20,
    Kind(1, "camera"): 0.035,
    Kind(1, "photons"): 0.04,
    Kind(3, "photons"): 0.01,
}


class Batch(NamedTuple):
    """Errors count by `weight`, and hardly at all above `ceiling`."""

    problem: Problem
    sharp: Floats
    weight: Floats
    ceiling: Floats


class _Blur(NamedTuple):
    transfer: Floats
    present: bool
    doubtful: bool

    def apply(self, planes: Floats) -> Floats:
        return scipy.fft.irfft2(scipy.fft.rfft2(planes) * self.transfer)


class _Exposure(NamedTuple):
    sharp: Floats
    light: Floats
    std: float
    too_bright: Mask | bool = False
    too_dark: Mask | bool = False
    bend: float = 0.0
    correlation: float = 0.0
    photograph: bool = False


class Examples:
    """An endless supply of batches made from `pictures`, mostly with `recorded` kernels if any."""

    def __init__(
        self,
        pictures: Sequence[Floats],
        rng: np.random.Generator,
        recorded: Sequence[Floats] = (),
        noise_only: bool = False,
    ) -> None:
        self._rng, self._recorded = rng, recorded
        self._unblurred_share = 1.0 if noise_only else _UNBLURRED_SHARE
        self._kinds = [kind for kind in MIX if not (noise_only and kind.needs_blur)]
        shares = np.array([MIX[kind] for kind in self._kinds])
        self._shares = shares / shares.sum()
        self._scenes = Scenes(pictures, SIDE, rng)
        self._blurs: dict[tuple[int, bool], tuple[Floats, Floats, float]] = {}
        self._sensors = {
            "plain": self._plain,
            "lamps": self._lamps,
            "photons": self._photons,
            "camera": self._camera,
        }

    def batch(self, size: int, kind: Kind | None = None) -> Batch:
        kind = kind or self._kinds[self._rng.choice(len(self._kinds), p=self._shares)]
        framed = self._rng.random() < 0.4
        columns = zip(*(self._example(kind, framed) for _ in range(size)), strict=True)
        filled, lower, upper, transfer, traits, sharp, weight, numbers = map(np.stack, columns)
        bend, ceiling = numbers.T[..., None, None, None]
        bend = bend if bend.any() else None
        blown = kind.sensor != "plain"
        problem = Problem(filled, lower, upper, transfer[None, :, None], bend, blown, traits)
        return Batch(problem, sharp, weight, ceiling)

    def branch(self, index: int) -> None:
        """Make this copy give other examples than its original and the copies of other indices."""
        self._rng = self._rng.spawn(index + 1)[index]

    def _blur(self, doubtful: bool) -> tuple[Floats, Floats, float]:
        key = int(self._rng.integers(_KERNELS)), doubtful
        if key not in self._blurs:
            self._blurs[key] = self._make_blur(doubtful)
        return self._blurs[key]

    def _make_blur(self, doubtful: bool) -> tuple[Floats, Floats, float]:
        """The true kernel, the one that the cascade is given, and how far to doubt that."""
        kernel = random_kernel(self._rng, self._recorded).astype(np.float32)
        if not doubtful:
            return kernel, kernel, 0.0
        doubt = self._rng.uniform(0.1, 1)
        return kernel, misjudge(kernel, doubt, self._rng).astype(np.float32), doubt

    def _example(self, kind: Kind, framed: bool) -> tuple[Floats, ...]:
        rng = self._rng
        camera = kind.sensor == "camera"
        if not kind.needs_blur and rng.random() < self._unblurred_share:
            kernel = given = np.ones((1, 1), np.float32)
            doubt = 0.0
        else:
            doubtful = rng.random() < (0.5 if camera else 0.22)
            kernel, given, doubt = self._blur(doubtful)
        blur = _Blur(kernels.transfer(kernel, (SIDE, SIDE)), kernel.size > 1, doubt > 0)
        seen = self._sensors[kind.sensor](kind.channels, blur)
        light = seen.light.astype(np.float32)
        lower = np.where(seen.too_dark, -np.inf, light)
        upper = np.where(seen.too_bright, np.inf, light)
        filled = stabilise(light, seen.bend)
        weight = np.ones((1, SIDE, SIDE), np.float32)

        if framed and kernel.size > 1:
            rows, columns = (
                min(side // 2 + int(rng.integers(4)), 20) * (rng.random() < 0.65)
                for side in kernel.shape
            )
            inside = np.s_[:, rows : SIDE - rows, columns : SIDE - columns]
            margins = ((0, 0), (rows, rows), (columns, columns))
            filled = np.pad(filled[inside], margins, "edge")
            weight = np.pad(weight[inside], margins)
        missing = weight == 0
        if framed and rng.random() < 0.1:
            width = max(rng.uniform(-1, 2.2), 0)
            field = ndimage.gaussian_filter(rng.standard_normal((SIDE, SIDE)), width)
            holes = field > rng.uniform(width - 1, 2.5) * field.std()
            filled, _ = fill_missing(np.where(holes, np.nan, filled))
            missing = missing | holes
            weight = np.where(holes, 0.3 * weight, weight)
        lower, upper = np.where(missing, -np.inf, lower), np.where(missing, np.inf, upper)

        traits = describe(
            given,
            seen.std * np.exp(rng.normal(0, 0.25 if seen.photograph else 0.03)),
            channels=kind.channels,
            bend=seen.bend,
            photograph=seen.photograph,
            correlation=seen.correlation,
            doubt=doubt,
        )
        transfer = kernels.transfer(given, (SIDE, SIDE)) if doubt else blur.transfer
        numbers = np.array(
            [seen.bend, 1.0 if camera or kind.sensor == "lamps" else 1e9], np.float32
        )
        sharp = stabilise(seen.sharp.astype(np.float32), seen.bend)
        return filled.astype(np.float32), lower, upper, transfer, traits, sharp, weight, numbers

    def _plain(self, channels: int, blur: _Blur) -> _Exposure:
        """Gaussian noise, sometimes correlated, clipped or compressed."""
        rng = self._rng
        sharp = self._scenes.picture(channels, rng) * np.float32(rng.uniform(0.9, 1.25))
        usual, rare = ((1.8, 18), (0.25, 50)) if blur.present else ((10, 65), (0.5, 130))
        usual = (0.7, 10) if blur.doubtful else usual
        least, most = usual if rng.random() < 0.75 else rare
        std = log_uniform(least, most, rng) / 255
        special = rng.random()
        if special < 0.025:
            sharp = self._scenes.sky(channels, rng)
        elif special < 0.035:
            sharp = ndimage.gaussian_filter(sharp, (0, 2, 2)) * np.float32(rng.random() ** 2)
        grain, correlation = self._grain(sharp.shape, 0.07 if blur.present else 0.11)
        if not blur.present and rng.random() < (0.4 if correlation else 0.03):
            # Microscopes and defocused lenses give scenes with no fine detail at all.
            width = rng.uniform(0.8, 2.5)
            sharp, std = (
                ndimage.gaussian_filter(sharp, (0, width, width)),
                std * rng.uniform(0.1, 1),
            )
        clean = blur.apply(sharp)
        if special > (0.9 if channels == 3 else 0.98) and not blur.present:
            sharp = np.clip(sharp, 0, 1)
            grain, _ = self._grain(sharp.shape, 0.6)
            light = compressed(sharp + 0.4 * std * grain, rng)
            return _Exposure(sharp, light, _spread(light - sharp), photograph=True)
        light = clean + std * grain
        if not 0.035 < special < 0.15:
            return _Exposure(sharp, light, std, correlation=correlation)
        top, excess = sharp.max() * rng.uniform(0.8, 1), CLIPPED_EXCESS * std
        bright, dark = light >= top, light <= 0
        light = np.where(bright, top + excess, np.where(dark, -excess, light))
        return _Exposure(sharp, light, std, bright, dark, correlation=correlation)

    def _lamps(self, channels: int, blur: _Blur) -> _Exposure:
        """Gaussian noise on a linear sensor that bright lights saturate."""
        sharp = lit(self._scenes.picture(channels, self._rng), self._rng, lamps=0.8)
        std = log_uniform(0.002, 0.03, self._rng)
        light = blur.apply(sharp) + std * self._grain(sharp.shape, 0)[0]
        return _Exposure(sharp, np.minimum(light, 1), std, light >= 1)

    def _photons(self, channels: int, blur: _Blur) -> _Exposure:
        """Shot noise and read noise on a linear sensor that may saturate."""
        rng = self._rng
        bend = log_uniform(2, 100, self._rng)
        std = log_uniform(0.002, 0.2, self._rng)
        if rng.random() < 0.45:
            sharp = self._scenes.sky(channels, rng) * white(bend)
        else:
            sharp = self._scenes.picture(channels, rng) ** rng.uniform(1, 2.2)
            sharp = lit(sharp, rng) * white(bend)
        clean = np.maximum(blur.apply(sharp), 0)
        photon = std**2 * bend
        light = photon * rng.poisson(clean / photon) + std * self._grain(clean.shape, 0)[0]
        top = white(bend) * rng.uniform(1, 3) if blur.present and rng.random() < 0.3 else np.inf
        return _Exposure(sharp, np.minimum(light, top), std, light >= top, bend=bend)

    def _camera(self, channels: int, blur: _Blur) -> _Exposure:
        """Blur in light, shot noise, blown highlights, the sRGB curve and mostly JPEG."""
        rng = self._rng
        bend, scale = PHOTOGRAPH_BEND, white(PHOTOGRAPH_BEND)
        sharp = lit(to_light(self._scenes.picture(channels, rng)), rng)
        clean = np.maximum(blur.apply(sharp), 0)
        gain = log_uniform(2e-5, 4e-4 if rng.random() < 0.8 else 5e-3, self._rng)
        spread = np.sqrt(gain * (clean + log_uniform(0.002, 0.03, self._rng)))
        value = compressed(to_srgb(clean + spread * self._grain(clean.shape, 0.25)[0]), rng)
        bright = value >= PHOTOGRAPH_CLIP
        std = _spread((value - to_srgb(np.minimum(clean, 1))), ~bright.all(0))
        return _Exposure(
            scale * sharp, scale * to_light(value), std, bright, bend=bend, photograph=True
        )

    def _grain(self, shape: tuple[int, ...], chance: float) -> tuple[Floats, float]:
        """Noise of unit variance and the width of its correlation, which it has by `chance`."""
        grain = self._rng.standard_normal(shape, np.float32)
        if self._rng.random() >= chance:
            return grain, 0.0
        correlation = self._rng.uniform(0.35, 1.2)
        grain = ndimage.gaussian_filter(grain, (0, correlation, correlation), mode="wrap")
        return grain / grain.std(), correlation


def _spread(error: Floats, counted: ArrayLike = True) -> float:
    """The noise level of the brightness, as that of white noise in each channel."""
    squares = len(error) * np.mean(error, axis=0) ** 2
    counted = np.broadcast_to(counted, squares.shape)
    return max(float(np.sqrt(squares[counted].sum() / max(counted.sum(), 1))), 0.5 / 255)

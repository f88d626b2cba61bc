"""The physics between the networks, written once for NumPy arrays and for tensors in training.

Pictures are (batch, channels, height, width) on a periodic frame. The blur acts on light; the
networks see `stabilise(light)`, in which the noise has one level everywhere.
"""

from dataclasses import dataclass

import scipy.fft
from array_api_compat import array_namespace, device, is_numpy_array

from unblur.cascade.traits import are_photographs, correlation_of, doubt_of
from unblur.core.arrays import Array, Shape
from unblur.core.colour import OPPONENT
from unblur.core.kernels import roughness

PHOTOGRAPH_BEND = 32.0
"""With this bend the stabilising curve is close to sRGB's."""

_FIRST_REFILLS = (8.0, 3.0, 1.0, 0.4, 0.15, 0.06)
_OVERSHOOT = 1.8
# A lamp that is not gathered in full leaves a dark ring. Photographs get fewer rounds for speed.
_HIGHLIGHT_ROUNDS, _PHOTOGRAPH_ROUNDS = 30, 18
_GROUND_ROUNDS = (0, 1, 2, 4, 7, 11)


@dataclass(frozen=True)
class Problem:
    """What is known of the blurred light.

    It lies between `lower` and `upper`: they are equal at a measured pixel, one is infinite at a
    clipped pixel, and both at a missing one or beyond the picture's edge. `filled` is its
    stabilised value, with a guess in the gaps. `transfer` is (kernels, batch, 1, height,
    width // 2 + 1); only a varying blur has several kernels. `bend` is (batch, 1, 1, 1) or a
    number; None means no stabilising. `blown` says that clipped pixels may hide far more light
    than they show. `traits` is (batch, TRAITS).
    """

    filled: Array
    lower: Array
    upper: Array
    transfer: Array
    bend: Array | None
    blown: bool
    traits: Array


def white(bend: Array) -> Array:
    """The light whose stabilised value is 1."""
    return 1 + bend / 4


def stabilise(light: Array, bend: Array | None) -> Array:
    """The curve that evens out noise whose variance is in proportion to 1 + bend·light."""
    if bend is None:
        return light
    xp = array_namespace(light)
    return light / (0.5 + xp.sqrt(0.25 + (bend / 4) * _positive(light)))


def unstabilise(value: Array, bend: Array | None) -> Array:
    """The inverse of `stabilise`."""
    if bend is None:
        return value
    return value + (bend / 4) * _positive(value) ** 2


def _positive(values: Array) -> Array:
    return values.clip(0, None)


class DataStep:
    """Compares estimates with one problem's data and proposes corrections."""

    def __init__(self, problem: Problem, refills: int = 1, frame: Shape | None = None) -> None:
        """More `refills` settle the unmeasured pixels better, at the price of time.

        `frame` is that of the transfers, if it is not the picture's.
        """
        self.problem, self._refills = problem, refills
        self._lower, self._upper = problem.lower, problem.upper
        self._xp = xp = array_namespace(problem.filled)
        # SciPy's transforms are the faster ones on single-precision NumPy arrays.
        self._fft = scipy.fft if is_numpy_array(problem.filled) else xp.fft
        self._roughness = self._constant(roughness(frame or problem.filled.shape[-2:]))
        self._opponent = self._constant(OPPONENT)
        self._adjoint = xp.conj(problem.transfer)
        self._power = xp.real(problem.transfer * self._adjoint) + 1e-12
        spread = correlation_of(problem.traits) ** 2
        self._noise_power = 0.97 * (1 + 8 * spread) * xp.exp(-spread * self._roughness) + 0.03
        self.clipped = xp.isinf(problem.upper) & xp.isfinite(problem.lower)
        self._measured = xp.isfinite(problem.upper - problem.lower)
        self._complete = bool(xp.all(problem.lower == problem.upper))

    def start(self) -> Array:
        """A smooth first estimate, with any blown highlights in their places."""
        xp, problem, bend = self._xp, self.problem, self.problem.bend
        clipped = xp.astype(self.clipped, xp.float32)
        # Lamps may only be where most of their light fell on clipped pixels.
        blown = problem.blown and xp.any(self.clipped)
        if not (blown and xp.any(allowed := (5 * self.gather(clipped) - 2.5).clip(0, 1))):
            return self.smooth(problem.filled, 1.5)
        light = unstabilise(problem.filled, bend)
        ground, lamps = self._highlights(light, clipped, allowed)
        glow = self.blur(lamps)
        # The lamps' shapes are uncertain, and so is every measurement that they light.
        hidden = self.blur(_positive(lamps - light))
        slack = (0.06 + 0.2 * doubt_of(problem.traits)) * _positive(hidden)
        self._lower, self._upper = problem.lower - slack, problem.upper + slack
        lit = (4 * glow / (glow + ground)).clip(0, 1)
        rest = self.smooth(stabilise(light + lit * (ground - light), bend), 1.5)
        return stabilise(unstabilise(rest, bend) + lamps, bend)

    def blur(self, light: Array) -> Array:
        return self._filter(light, self.problem.transfer)

    def gather(self, residual: Array) -> Array:
        """The transpose of `blur`."""
        return self._filter(residual, self._adjoint)

    def misfit(self, blurred: Array) -> Array:
        """How far the data lie from this prediction of them."""
        return self._within_bounds(blurred) - blurred

    def smooth(self, planes: Array, half_variance: float) -> Array:
        """A Gaussian blur."""
        gain = self._xp.exp(-half_variance * self._roughness)
        return self._alike(self._analyse(planes), gain)

    def coverage(self) -> Array:
        """The share of each pixel's light that fell on measured pixels; one channel."""
        xp = self._xp
        measured = xp.mean(xp.astype(self._measured, xp.float32), axis=1, keepdims=True)
        return measured if self._complete else self.gather(measured)

    def corrections(self, estimate: Array, damping: Array, first: bool) -> tuple[Array, Array]:
        """Two Wiener-filtered residuals, in opponent colours and stabilised units.

        The first solves (KᵀK + D) d = Kᵀ(y − Kx) in light, which is exact. The second does so
        on stabilised values, which keeps the noise of a bright area out of its dark neighbour.
        `damping` is (batch, 2, channels, 2): each D is a + b·|∇|² times the noise's spectrum.
        """
        bend = self.problem.bend
        bold, wary = (
            self._noise_power * (terms[..., :1, None] + terms[..., 1:, None] * self._roughness)
            for terms in (damping[:, 0], damping[:, 1])
        )
        light = unstabilise(estimate, bend)
        blurred = self.blur(light)
        refills = [step * self._roughness for step in _FIRST_REFILLS] if first else [wary[:, :1]]
        target = self._refill(blurred, refills)
        residual = self._analyse(self.to_opponent(target - blurred))
        exact = self._wiener(residual, bold)
        if bend is not None:
            exact = self.to_opponent(stabilise(light + self.from_opponent(exact), bend) - estimate)
            gap = stabilise(target, bend) - stabilise(blurred, bend)
            residual = self._analyse(self.to_opponent(gap))
        return exact, self._wiener(residual, wary)

    def to_opponent(self, planes: Array) -> Array:
        return self._mix(self._opponent, planes)

    def from_opponent(self, planes: Array) -> Array:
        return self._mix(self._opponent.T, planes)

    def _refill(self, blurred: Array, dampings: list[Array]) -> Array:
        """The data, with each pixel that was not measured set to what the others predict for it."""
        if self._complete:
            return self.problem.lower
        target = self._within_bounds(blurred)
        for damping in dampings:
            unexplained = _OVERSHOOT * damping / (self._power + damping)
            for _ in range(self._refills):
                target = self._within_bounds(target - self._filter(target - blurred, unexplained))
        return target

    def _within_bounds(self, light: Array) -> Array:
        return light.clip(self._lower, self._upper)

    def _highlights(self, light: Array, clipped: Array, allowed: Array) -> tuple[Array, Array]:
        """Explain the data as a smooth ground, already blurred, and sharp lamps that add to it.

        A linear filter would take a clipped streak at its face value and ring all around it.
        Richardson-Lucy's multiplicative steps gather the streak's light into its source.
        """
        haze = 0.02 if self.problem.bend is None else 0.02 * white(self.problem.bend)
        light = _positive(light) + haze
        lower, upper = self._lower + haze + 0.05 * clipped * light, self._upper + haze
        soft = 1.5 * self._xp.exp(-15 * self._roughness)
        ground, lamps = self.smooth(light * (1 - 0.5 * clipped), 15), allowed * light
        rate = 0.0
        rounds = _PHOTOGRAPH_ROUNDS if are_photographs(self.problem.traits) else _HIGHLIGHT_ROUNDS
        for done in range(rounds):
            expected = ground + _positive(self.blur(lamps))
            misfit = self._analyse(expected.clip(lower, upper) / expected - 1)
            if done in _GROUND_ROUNDS:
                ground = ground * (1 + self._alike(misfit, soft)).clip(0.5, 2)
            pull = 2 * allowed * self._synthesise(misfit, self._adjoint)
            rate = (done / (done + 2.5) * rate + pull).clip(-0.5, 1)
            lamps = lamps * (1 + rate)
        return ground, lamps

    def _filter(self, planes: Array, gains: Array) -> Array:
        return self._synthesise(self._analyse(planes), gains)

    def _analyse(self, planes: Array) -> Array:
        return self._fft.rfft2(planes)

    def _alike(self, spectrum: Array, gain: Array) -> Array:
        """Like `_synthesise`, with one gain for all kernels."""
        return self._invert(spectrum * gain)

    def _synthesise(self, spectrum: Array, gains: Array) -> Array:
        return self._invert(spectrum * gains[0])

    def _wiener(self, residual: Array, damping: Array) -> Array:
        """The d that solves (KᵀK + D) d = Kᵀr, from the spectra of r and D."""
        return self._synthesise(residual, self._adjoint * (1 / (self._power + damping)))

    def _invert(self, spectrum: Array) -> Array:
        """The inverse transform of a spectrum that is not needed again."""
        if self._fft is not scipy.fft:
            return self._fft.irfft2(spectrum)
        # In two steps SciPy works in place, which saves a quarter of the time on large frames.
        return scipy.fft.irfft(scipy.fft.ifft(spectrum, axis=-2, overwrite_x=True))

    def _mix(self, matrix: Array, planes: Array) -> Array:
        if planes.shape[1] == 1:
            return planes
        flat = self._xp.reshape(planes, (*planes.shape[:2], -1))
        return self._xp.reshape(matrix @ flat, planes.shape)

    def _constant(self, values: Array) -> Array:
        return self._xp.asarray(values, device=device(self.problem.filled))

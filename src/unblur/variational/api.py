"""The public functions: one model's minimizer, energy and samples."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unblur.core import threads
from unblur.core.arrays import Floats
from unblur.core.checks import as_generator, as_numbers, check_count, check_number
from unblur.variational.elements import Discretization
from unblur.variational.field import Penalty
from unblur.variational.metropolis import Summary, summarize
from unblur.variational.problem import Problem, choose_model, overall, solve, turn
from unblur.variational.solvers import TOLERANCE, minimize


@dataclass(frozen=True)
class Denoised:
    """The picture of least energy, and how it was found.

    `weights` has an entry for each plane. `noise` is None if a weight was given and no noise.
    """

    image: Floats
    weights: tuple[float, ...]
    noise: float | None
    iterations: int
    converged: bool


class Energy(NamedTuple):
    """An energy and its gradient, which is float64 in the picture's shape."""

    value: float
    gradient: Floats


@dataclass(frozen=True)
class Sampled:
    """Each pixel's mean and variance over a chain, some of its states, and the acceptance rate."""

    mean: Floats
    variance: Floats
    samples: Floats
    acceptance: float


def denoise(
    image: ArrayLike,
    weight: float | None = None,
    *,
    noise: float | None = None,
    discretization: Discretization = "linear",
    penalty: Penalty = "tv",
    isotropic: bool | None = None,
    epsilon: float | None = None,
    channel_axis: int | None = None,
    tolerance: float = TOLERANCE,
) -> Denoised:
    """Minimize ∫(f − u)² + weight·∫φ(∇f), where u is the noisy picture.

    Parameters
    ----------
    image : array_like
        Any real type and units. NaN, Inf and masked pixels are filled in from their surroundings.
    weight : float, optional
        In the picture's units; squared for the Lorentzian. By default it follows from the noise.
    noise : float, optional
        The standard deviation of white noise. By default it is estimated.
    discretization : str
        "differences", or "linear", "bilinear" or "biquadratic" finite elements. "linear-data" and
        "linear-spatial" use linear elements for that term and differences for the other.
    penalty : {"tv", "lorentzian"}
        φ(g) = √(|g|² + ε²) or log(1 + |g|²/ε²). The second is not convex, and the result is a local
        minimum.
    isotropic : bool, optional
        Penalize the gradient's length, or else each partial derivative. By default the length,
        except on bilinear and biquadratic elements, which do not allow it.
    epsilon : float, optional
        ε, in the picture's units. By default 0 for total variation (0.03·weight on bilinear and
        biquadratic elements) and √weight for the Lorentzian.
    channel_axis : int, optional
        Three channels are taken as red, green and blue; others as separate bands. Alpha is copied.
    tolerance : float
        The most error to leave, as a share of what is removed from the picture.

    Returns
    -------
    Denoised
        Its `image` has the input's shape and units, in float32 unless the input is float64.

    Examples
    --------
    >>> import numpy as np
    >>> from unblur import variational
    >>> sharp = np.kron([[50.0, 200.0], [200.0, 50.0]], np.ones((32, 32)))
    >>> noisy = sharp + np.random.default_rng(0).normal(0, 20, sharp.shape)
    >>> bool(np.std(variational.denoise(noisy).image - sharp) < 5)
    True
    """
    check_number("tolerance", tolerance)
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance!r}")
    model = choose_model(discretization, penalty, isotropic)
    problem = Problem.of(image, model, weight, noise, epsilon, channel_axis)
    planes, iterations, converged = zip(*solve(problem.fields, model, tolerance), strict=True)
    return Denoised(
        problem.picture(problem.channels(planes), problem.alpha).astype(problem.dtype),
        tuple(field.weight for field in problem.fields),
        None if problem.noises is None else overall(problem.noises),
        max(iterations),
        all(converged),
    )


def energy(
    image: ArrayLike,
    observed: ArrayLike,
    weight: float | None = None,
    *,
    noise: float | None = None,
    discretization: Discretization = "linear",
    penalty: Penalty = "tv",
    isotropic: bool | None = None,
    epsilon: float | None = None,
    channel_axis: int | None = None,
) -> Energy:
    """The function that `denoise(observed, ...)` minimizes, and its gradient, at `image`.

    Parameters
    ----------
    image : array_like
        A finite picture of the shape of `observed`.
    observed, weight, noise, discretization, penalty, isotropic, epsilon, channel_axis
        As for `denoise`. Pixels are one unit of length apart.

    Returns
    -------
    Energy
        A pair (value, gradient). At a kink of total variation the gradient is a subgradient.

    Examples
    --------
    >>> import numpy as np
    >>> from unblur import variational
    >>> ramp = np.tile([0.0, 3.0, 6.0], (5, 1))  # a slope of 3 over an area of 2 × 4
    >>> round(variational.energy(ramp, ramp, weight=1).value, 9)
    24.0
    """
    pixels = as_numbers(image)
    if pixels.shape != (shape := as_numbers(observed, "observed").shape):
        raise ValueError(f"image has the shape {pixels.shape}, but observed has {shape}")
    if np.ma.is_masked(image) or not np.isfinite(pixels).all():
        raise ValueError("image has NaN, Inf or masked pixels, so it has no energy")
    model = choose_model(discretization, penalty, isotropic)
    problem = Problem.of(observed, model, weight, noise, epsilon, channel_axis)
    value, gradients = 0.0, []
    for field, plane in zip(problem.fields, problem.planes(pixels), strict=True):
        (data, by_data), (spatial, by_spatial) = field.data_term(plane), field.spatial_term(plane)
        value += data + spatial
        gradients.append(by_data + by_spatial)
    return Energy(value, problem.picture(problem.channels(gradients), 0.0))


def sample(
    image: ArrayLike,
    weight: float | None = None,
    *,
    temperature: float | None = None,
    prior: bool = False,
    sweeps: int = 500,
    burn_in: int = 100,
    samples: int = 1,
    rng: np.random.Generator | int | None = None,
    noise: float | None = None,
    discretization: Discretization = "linear",
    penalty: Penalty = "tv",
    isotropic: bool | None = None,
    epsilon: float | None = None,
    channel_axis: int | None = None,
) -> Sampled:
    """Draw pictures with probability proportional to exp(−energy/temperature).

    Parameters
    ----------
    image : array_like
        The noisy picture; the chain starts at its `denoise`. With `prior`, just the first state.
    temperature : float, optional
        In the picture's units, squared. By default 2·noise², which makes the data term the
        likelihood of the noise.
    prior : bool
        Leave out the data term. This needs a weight and a temperature.
    sweeps, burn_in : int
        How often each pixel is offered a move while the moments are gathered, and before that.
    samples : int
        How many states to return, evenly spaced and ending with the last.
    rng : numpy.random.Generator or int, optional
        A seed gives the same chain on any number of threads.
    weight, noise, discretization, penalty, isotropic, epsilon, channel_axis
        As for `denoise`.

    Returns
    -------
    Sampled
        `mean` and `variance` have the picture's shape, and `samples` one more axis in front.

    Examples
    --------
    >>> import numpy as np
    >>> from unblur import variational
    >>> drawn = variational.sample(np.zeros((16, 16)), 1, temperature=8, prior=True, samples=3)
    >>> drawn.samples.shape
    (3, 16, 16)
    """
    check_count("sweeps", sweeps, 1)
    check_count("burn_in", burn_in, 0)
    check_count("samples", samples, 0)
    if samples > sweeps:
        raise ValueError(f"{sweeps} sweeps cannot give {samples} samples")
    if temperature is not None:
        check_number("temperature", temperature)
    if prior and not (weight and temperature):
        raise ValueError("sampling the prior needs a weight and a temperature, both above zero")
    model = choose_model(discretization, penalty, isotropic)
    problem = Problem.of(
        image, model, weight, noise, epsilon, channel_axis, needs_noise=temperature is None
    )
    count = len(problem.fields)
    if temperature is None:
        temperatures = [2 * level**2 for level in problem.noises or ()]
    else:
        temperatures = [float(temperature)] * count
    streams = as_generator(rng).spawn(count)

    def run(n: int) -> Summary:
        field = problem.fields[n]
        start = field.observed if prior else minimize(field, model).plane
        return summarize(
            field, start, temperatures[n], bool(prior), burn_in, sweeps, samples, streams[n]
        )

    means, variances, states, rates = zip(*threads.parallel_map(run, range(count)), strict=True)
    # The planes are independent, so their variances add.
    variance = turn(problem.basis.T**2, np.stack(variances))
    return Sampled(
        problem.picture(problem.channels(means), problem.alpha).astype(problem.dtype),
        problem.picture(variance, 0.0).astype(problem.dtype),
        problem.picture(problem.channels(states), problem.alpha).astype(problem.dtype),
        float(np.mean(rates)),
    )

"""What an iteration of the solver costs beside its FFTs, and what saves iterations.

The systems are those of a Gibbs sweep on a held-out photograph under a 21-pixel shake.
"""

import timeit
from collections.abc import Callable

import numpy as np
from harness import argument_parser, known_blur, print_header, print_row
from scipy import fft

from unblur.bayes import mean_field
from unblur.bayes.posterior import Posterior
from unblur.bayes.prior import load_prior
from unblur.bayes.sampler import TOLERANCE, draw_scene
from unblur.core import kernels
from unblur.core.observation import Blur
from unblur.core.solver import conjugate_gradients


def milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(timeit.repeat(work, number=1, repeat=7))


def report(picture: np.ndarray, noise: float) -> None:
    rng = np.random.default_rng(0)
    case = next(known_blur([picture], [kernels.shake(21, rng)], noise))
    weights, level = np.ones_like(case.observed), noise / 255
    posterior = Posterior(case.observed, weights, Blur.uniform(case.kernel), load_prior("foe"))
    start = draw_scene(posterior, mean_field.fit(posterior, level).mean, level, rng).scene
    draw = draw_scene(posterior, start, level, rng)
    system, rhs = draw.system, draw.system.apply(draw.scene)

    def iterations(precondition: Callable[[np.ndarray], np.ndarray]) -> int:
        """How many it takes to come as near to the answer as the solver does."""
        return next(
            count
            for count in range(5, 200, 5)
            if error(conjugate_gradients(system.apply, precondition, rhs, start, 0, count).x)
            <= goal
        )

    def error(scene: np.ndarray) -> float:
        return float(np.mean((scene - draw.scene) * system.apply(scene - draw.scene)))

    solution = system.solve(rhs, start, TOLERANCE)
    goal, padded = error(solution.x), np.ones(posterior.blur.fft_shape, np.float32)
    print_row(
        noise,
        iterations(lambda residual: residual),
        iterations(lambda residual: residual / system.diagonal),
        solution.iterations,
        system.solve(rhs, np.zeros_like(start), TOLERANCE).iterations,
        milliseconds(lambda: system.solve(rhs, start, 0, limit=20)) / 21,
        milliseconds(lambda: fft.irfft2(fft.rfft2(padded), padded.shape)),
    )


def main() -> None:
    picture = list(argument_parser(__doc__).parse_args().data.held_out("L"))[4][:324, :486]
    print_header(
        "Noise",
        "No preconditioner",
        "Diagonal",
        "Solver",
        "Solver from zero",
        "ms an iteration",
        "ms an FFT and back",
    )
    for noise in (2.55, 0.3):
        report(picture, noise)


if __name__ == "__main__":
    main()

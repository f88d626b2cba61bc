"""Gibbs sampling and mean field on the suites of chapters 4 and 5."""

from collections.abc import Iterable
from statistics import fmean

import numpy as np
from harness import Case, Runner, argument_parser, known_blur, noisy, print_header, print_row

import unblur

BLUR_NOISE = 2.55
ROUNDED_BLUR_NOISE = float(np.hypot(BLUR_NOISE, 12**-0.5))

# Name: blurred or not, noise in grey levels, method, prior, whether the noise level is given.
ROWS = {
    "gibbs-denoise": (False, 25, "gibbs", "foe", False),
    "gibbs-denoise-given": (False, 25, "gibbs", "foe", True),
    "gibbs-denoise-pairwise-given": (False, 25, "gibbs", "pairwise", True),
    "gibbs-deblur": (True, BLUR_NOISE, "gibbs", "foe", False),
    "gibbs-deblur-given": (True, BLUR_NOISE, "gibbs", "foe", True),
    "mean-field-deblur": (True, BLUR_NOISE, "mean-field", "foe", False),
    **{
        f"mean-field-denoise-{n}": (False, n, "mean-field", "foe", False) for n in range(10, 61, 10)
    },
}


def report(
    run: Runner,
    name: str,
    cases: Iterable[Case],
    level: float,
    method: str,
    prior: str,
    given: bool,
) -> None:
    errors, covered, converged = [], [], []
    options = {"method": method, "prior": prior, "noise": level if given else None}
    if method == "gibbs":
        options |= {"uncertainty": True, "rng": 0}

    def restore(case: Case) -> np.ndarray:
        if case.kernel is None:
            result = unblur.denoise(case.observed, **options)
        else:
            result = unblur.deblur(case.observed, case.kernel, **options)
        errors.append(result.noise / level - 1)
        converged.append(result.converged)
        if result.std is not None:
            covered.append(np.mean(np.abs(result.image - case.sharp) < 1.645 * result.std))
        return result.image

    unblur.denoise(np.eye(32), **options)  # Compiles, without the cost of a whole picture.
    found = run.measure(cases, restore, warm_up=False)
    print_row(
        name,
        f"{sum(converged)}/{len(converged)}",
        found.score,
        "" if given else f"{np.mean(np.abs(errors)):.1%}",
        "" if given else f"{np.mean(np.square(errors)):.2%}",
        f"{fmean(covered):.1%}" if covered else "",
        fmean(found.seconds),
        found.rl50,
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW")
    arguments = parser.parse_args()
    data, run = arguments.data, Runner(arguments.limit, arguments.cpu_time)
    print_header(
        "Row", "Converged", "dB", "Noise error", "Squared", "Within 1.645 std", "Seconds", "RL50"
    )
    for name in arguments.only:
        blurred, noise, *how = ROWS[name]
        pictures = data.pictures("bsd68", "L")
        if blurred:
            cases, noise = known_blur(pictures, data.levin_kernels(), noise), ROUNDED_BLUR_NOISE
        else:
            cases = noisy(pictures, noise)
        report(run, name, cases, noise / 255, *how)


if __name__ == "__main__":
    main()

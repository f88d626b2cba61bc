"""The figures of docs/variational.md: quality of each model, speed, and the sampler."""

from dataclasses import asdict
from functools import partial
from itertools import islice
from statistics import fmean

import numpy as np
from harness import Runner, argument_parser, noisy, print_header, print_row, psnr
from skimage.metrics import structural_similarity
from skimage.restoration import denoise_tv_chambolle

from unblur import variational
from unblur.variational.field import MODELS

# Table 3.1: discretization, isotropic, ε in grey levels, then PSNR and SSIM at noise 15 and 25.
PRINTED = [
    ("differences", True, 0, (29.63, 0.829), (27.08, 0.747)),
    ("linear", True, 0, (29.63, 0.832), (27.19, 0.750)),
    ("differences", True, 0.01, (29.69, 0.833), (27.22, 0.751)),
    ("linear-data", True, 0.01, (29.75, 0.836), (27.29, 0.756)),
    ("linear-spatial", True, 0.01, (29.72, 0.834), (27.24, 0.754)),
    ("linear", True, 0.01, (29.80, 0.837), (27.32, 0.757)),
    ("differences", False, 0.01, (29.57, 0.829), (27.12, 0.747)),
    ("bilinear", False, 1, (29.73, 0.826), (27.11, 0.751)),
]
# The slower comparisons use this many pictures.
FEW = 6


def ssim(result, sharp):
    """As Wang et al. 2004 define it."""
    window = {"gaussian_weights": True, "use_sample_covariance": False}
    return structural_similarity(result.clip(0, 1), sharp, data_range=1, **window)


def grey_cases(data, level, limit):
    return list(islice(noisy(data.pictures("bsd68", "L"), level), limit))


def denoised(case, **options):
    found = variational.denoise(case.observed, **options)
    if not found.converged:
        raise RuntimeError(f"no convergence with {options}")
    return found.image


def table(data, run):
    """Each row as printed, told the noise. Wins are pictures with a higher PSNR than in row 1."""
    cases = {level: grey_cases(data, level, run.limit) for level in (15, 25)}
    titles = [f"{name}, σ = {level}" for level in cases for name in ("PSNR", "SSIM", "Wins")]
    print_header("Discretization", "Penalty", *titles)
    first = {}
    for discretization, isotropic, epsilon, *printed in PRINTED:
        model = {"discretization": discretization, "isotropic": isotropic, "epsilon": epsilon / 255}
        cells = []
        for level, (their_psnr, their_ssim) in zip(cases, printed, strict=True):
            pairs = ((denoised(c, noise=level / 255, **model), c.sharp) for c in cases[level])
            psnrs, ssims = np.transpose([(psnr(*pair), ssim(*pair)) for pair in pairs])
            cells += [
                f"{psnrs.mean():.2f} ({their_psnr:.2f})",
                f"{ssims.mean():.3f} ({their_ssim:.3f})",
                np.count_nonzero(psnrs > first.setdefault(level, psnrs)),
            ]
        penalty = ("TV" if isotropic else "anisotropic TV") + (f", ε = {epsilon}" * bool(epsilon))
        print_row(discretization, penalty, *cells)


def defaults(data, run):
    """Whole calls with nothing given."""
    print_header(*Runner.COLUMNS)
    for level in (15, 25):
        run.row(f"bsd68, σ = {level}", noisy(data.pictures("bsd68", "L"), level), denoised)
    colour = noisy(data.pictures("colour16", "RGB"), 25)
    run.row("colour16, σ = 25", colour, partial(denoised, channel_axis=-1))


def models(data, run):
    """Every model with its default ε, and bilinear elements with the small ε of the other rows."""
    cases = grey_cases(data, 25, run.limit)[:FEW]
    choices = {model.name: asdict(model) for model in MODELS}
    choices["bilinear anisotropic tv, ε = 0.01"] = {
        "discretization": "bilinear",
        "epsilon": 0.01 / 255,
    }
    print_header("Model", "PSNR", "RL50")
    for name, options in choices.items():
        variational.denoise(cases[0].observed[:16, :16], noise=25 / 255, **options)
        found = run.measure(cases, partial(denoised, noise=25 / 255, **options), warm_up=False)
        print_row(name, found.score, found.rl50)


def peer(data, run):
    """Each solver's time to the energy that the other reaches with its defaults."""
    weight, rows = 1.4 * 25 / 255, {"scikit-image's default": [], "unblur's default": []}

    def ours(observed, **stop):
        return variational.denoise(observed, weight, discretization="differences", **stop).image

    def theirs(observed, **stop):
        return denoise_tv_chambolle(observed, weight / 2, **stop)

    def timed(solver, observed, **stop):
        start = run.clock()
        result = solver(observed, **stop)
        seconds = run.clock() - start
        found = variational.energy(result, observed, weight, discretization="differences")
        return found.value, seconds

    for case in grey_cases(data, 25, run.limit)[:FEW]:
        ours(case.observed)
        # Both searches favour scikit-image: we must get below its energy, while it is timed on
        # the last run that is still above ours.
        goal, their_seconds = timed(theirs, case.observed)
        attempts = (timed(ours, case.observed, tolerance=0.5 * 0.8**n) for n in range(30))
        rows["scikit-image's default"].append(
            (their_seconds, next(seconds for value, seconds in attempts if value <= goal))
        )
        goal, our_seconds = timed(ours, case.observed)
        their_seconds = 0.0
        for n in range(30):
            value, seconds = timed(theirs, case.observed, eps=0, max_num_iter=round(10 * 1.3**n))
            if value <= goal:
                break
            their_seconds = seconds
        rows["unblur's default"].append((their_seconds, our_seconds))
    print_header("Energy reached", "scikit-image, s", "unblur, s", "Times as fast")
    for name, pairs in rows.items():
        slow, fast = np.mean(pairs, axis=0)
        print_row(name, f"{slow:.3f}", f"{fast:.3f}", slow / fast)


def sampler(data, run):
    """Posterior moments on 128² crops. Covered is the share of pixels within 1.645 deviations."""
    crops = (picture[96:224, 96:224] for picture in data.pictures("bsd68", "L"))
    cases = list(islice(noisy(crops, 25), run.limit))[:FEW]
    variational.sample(cases[0].observed, sweeps=1, burn_in=0)
    print_header("Temperature, grey levels²", "Minimizer", "Posterior mean", "Covered", "Seconds")
    for temperature in (1, 25**2 / 2, 25**2, 2 * 25**2):
        rows = []
        for observed, sharp, *_ in cases:
            start = run.clock()
            drawn = variational.sample(
                observed, noise=25 / 255, temperature=temperature / 255**2, rng=0
            )
            seconds = run.clock() - start
            covered = np.mean(np.square(drawn.mean - sharp) < 1.645**2 * drawn.variance)
            least = variational.denoise(observed, noise=25 / 255).image
            rows.append((psnr(least, sharp), psnr(drawn.mean, sharp), covered, seconds))
        print_row(f"{temperature:g}", *map(fmean, zip(*rows, strict=True)))


def main():
    parts = {part.__name__: part for part in (table, defaults, models, peer, sampler)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    run = Runner(arguments.limit, arguments.cpu_time)
    for name in arguments.only:
        parts[name](arguments.data, run)


if __name__ == "__main__":
    main()

"""Do samples of the shipped priors have the filter statistics of photographs?

Patches of held-out photographs, dithered as in training, keep only their border; the inside is
drawn from the prior alone. Responses are counted in the central half, away from the border.
"""

from pathlib import Path

import numpy as np
from harness import argument_parser, print_header, print_row
from scipy import stats

from unblur.bayes.prior import Prior, load_prior
from unblur.core.filters import respond
from unblur.training.prior import PAIRWISE, PATCH, random_patch, resample, working_channels

EDGES = np.linspace(-120.5, 120.5, 61)
CENTRE = np.s_[PATCH // 4 : -PATCH // 4, PATCH // 4 : -PATCH // 4]


def responses(filters: np.ndarray, patches: list[np.ndarray]) -> np.ndarray:
    """In grey levels, for filters as long as the derivative's: (filters, responses)."""
    filters = filters * np.sqrt(2 / np.sum(filters**2, (1, 2), keepdims=True))
    return 255 * np.hstack([respond(filters, p[CENTRE]).reshape(len(filters), -1) for p in patches])


def histogram(values: np.ndarray) -> np.ndarray:
    counts = np.histogram(np.clip(values, EDGES[0], EDGES[-1]), EDGES)[0] + 0.5
    return counts / counts.sum()


def compare(name: str, prior: Prior, patches: list[np.ndarray], rng: np.random.Generator) -> list:
    drawn = [resample(prior, patch, np.inf, 60, rng) for patch in patches]
    banks = {"derivatives": PAIRWISE} | ({"own filters": prior.filters} if name == "foe" else {})
    panels = []
    for bank, filters in banks.items():
        real, sampled = responses(filters, patches), responses(filters, drawn)
        gaussian = rng.standard_normal(real.shape) * real.std(1, keepdims=True)
        divergences = (
            np.mean(
                [stats.entropy(*map(histogram, pair)) for pair in zip(real, other, strict=True)]
            )
            for other in (sampled, gaussian)
        )
        moments = (
            f"{measure(real, axis=1).mean():.1f} / {measure(sampled, axis=1).mean():.1f}"
            for measure in (np.std, stats.kurtosis)
        )
        print_row(name, bank, *(f"{each:.3f}" for each in divergences), *moments)
        panels.append((f"{name}: {bank}", histogram(real), histogram(sampled)))
    return panels


def plot(panels: list, path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, len(panels), figsize=(9, 2.8), sharey=True, layout="tight")
    centres = (EDGES[1:-2] + EDGES[2:-1]) / 2
    for axis, (title, real, sampled) in zip(axes, panels, strict=True):
        axis.semilogy(centres, real[1:-1], "k", label="photographs")
        axis.semilogy(centres, sampled[1:-1], "C1--", label="samples")
        axis.set(title=title, xlabel="response (grey levels)")
    axes[0].legend(loc="lower center")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--plot", type=Path, help="also draw the histograms (needs matplotlib)")
    arguments = parser.parse_args()
    print_header("Prior", "Filters", "KL of samples", "KL of a Gaussian", "Deviation", "Kurtosis")
    rng, panels = np.random.default_rng(0), []
    planes = [working_channels(picture, 1).mean(0) for picture in arguments.data.held_out("RGB")]
    patches = [random_patch(planes, rng) for _ in range(arguments.limit or 200)]
    for name in ("pairwise", "foe"):
        panels += compare(name, load_prior(name), patches, rng)
    if arguments.plot:
        plot(panels, arguments.plot)


if __name__ == "__main__":
    main()

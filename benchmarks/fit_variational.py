"""Fit the weight rule of each variational model, and write src/unblur/variational/weights.json.

The middle of each held-out training picture is denoised at two noise levels and three strengths.
A parabola through each case's scores stands in for the solver while the rule's mean is maximized.
"""

import json
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from harness import Case, argument_parser, noisy, print_header, print_row, psnr
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize as search
from scipy.optimize import minimize_scalar

from unblur.variational import weights
from unblur.variational.field import MODELS, Field, Model
from unblur.variational.solvers import minimize

CROP = 128
LEVELS = (5, 25, 10, 35, 15, 50)
FIRST_POWER = 0.3


class Example(NamedTuple):
    case: Case
    noise: float
    detail: float


def examples(pictures):
    levels = cycle(LEVELS)
    for picture in pictures:
        top, left = ((size - CROP) // 2 for size in picture.shape)
        crop = picture[top : top + CROP, left : left + CROP]
        for level in islice(levels, 2):
            (case,) = noisy([crop], level)
            valid = np.ones(crop.shape, bool)
            detail = weights.measure_detail([case.observed], [valid], level / 255)
            yield Example(case, level / 255, detail)


def score(model: Model, example: Example, log_scale: float) -> float:
    strength = np.exp(log_scale) * example.noise * example.detail**-FIRST_POWER
    weight = weights.weight_of(model, strength)
    field = Field.of(example.case.observed, model, weight, weights.default_epsilon(model, weight))
    return psnr(minimize(field, model).plane, example.case.sharp)


def fit(model: Model, training: list[Example]) -> dict[str, float]:
    def rough_loss(log_scale):
        return -np.mean([score(model, example, log_scale) for example in training[::9]])

    middle = minimize_scalar(rough_loss, bounds=np.log([0.1, 3]), options={"xatol": 0.2}).x
    grid = middle + np.log([1 / 1.5, 1, 1.5])
    curves = [CubicSpline(grid, [score(model, one, at) for at in grid]) for one in training]
    log_details = np.log([example.detail for example in training])

    def loss(rule):
        positions = rule[0] + (FIRST_POWER - rule[1]) * log_details
        return -np.mean([curve(at) for curve, at in zip(curves, positions, strict=True)])

    bounds = [grid[[0, -1]], (0.1, 0.5)]
    found = search(loss, [middle, FIRST_POWER], method="Nelder-Mead", bounds=bounds)
    scale, power = float(np.exp(found.x[0])), float(found.x[1])
    print_row(model.name, scale, power)
    return {"scale": round(scale, 3), "power": round(power, 3)}


def main():
    arguments = argument_parser(__doc__).parse_args()
    training = list(examples(islice(arguments.data.held_out("L"), arguments.limit)))
    print_header("Model", "Scale", "Power")
    rules = {model.name: fit(model, training) for model in MODELS}
    if arguments.limit is None:
        stored = {"format": weights.RULES_FORMAT, "rules": rules}
        weights.RULES_FILE.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

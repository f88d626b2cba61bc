"""The weight that suits a plane, from its noise and from how much detail stands above that.

    strength = scale · noise · detail^(−power)

`scale` and `power` were fitted for each model by benchmarks/fit_variational.py. The strength has
the picture's units. It is the weight of total variation, and the root of the Lorentzian's weight.
"""

import json
from collections.abc import Sequence
from functools import cache
from math import pi, sqrt
from pathlib import Path

import numpy as np

from unblur.core.arrays import Floats, Mask
from unblur.variational.field import Model, has_segments

RULES_FILE = Path(__file__).with_name("weights.json")
RULES_FORMAT = 1
# Detail below this cannot be told from an error in the noise level.
_LEAST_DETAIL = 0.03


def measure_detail(planes: Sequence[Floats], valids: Sequence[Mask], noise: float) -> float:
    """By what share neighbours differ more than noise alone would make them, pooled over planes."""
    total, pairs = 0.0, 0
    for plane, valid in zip(planes, valids, strict=True):
        for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            both = valid[first] & valid[second]
            total += np.abs(plane[first] - plane[second]).sum(where=both)
            pairs += int(np.count_nonzero(both))
    expected = pairs * 2 / sqrt(pi) * noise
    return _LEAST_DETAIL + (max(total / expected - 1, 0.0) if expected else 0.0)


def fitted_weight(model: Model, noise: float, detail: float) -> float:
    rule = _rules()[model.name]
    return weight_of(model, rule["scale"] * noise * detail ** -rule["power"])


def weight_of(model: Model, strength: float) -> float:
    return strength**2 if model.penalty == "lorentzian" else strength


def default_epsilon(model: Model, weight: float) -> float:
    """Tied to the weight, so that the number of iterations does not depend on the picture's units.

    Rounding off total variation gains nothing, so it is done only where the solver needs it.
    """
    if model.penalty == "lorentzian":
        return sqrt(weight)
    return 0.03 * weight if has_segments(model.discretization) else 0.0


@cache
def _rules() -> dict[str, dict[str, float]]:
    return json.loads(RULES_FILE.read_bytes())["rules"]

"""Scores and times a restoring function, and prints Markdown tables.

Time is given in RL50: multiples of what 50 iterations of scikit-image's Richardson-Lucy take on
the same input in the same run. That makes figures from different machines comparable.
"""

import time
from collections.abc import Callable, Iterable
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import numpy as np
from skimage.restoration import richardson_lucy

from harness.cases import Case
from harness.scores import psnr
from unblur.core.arrays import Floats, Shape

Restore = Callable[[Case], Floats]
Score = Callable[[Floats, Floats], float]

_STAND_IN_KERNEL = np.full((19, 19), 1 / 19**2)


class Measurement(NamedTuple):
    """One entry a case: the input's score, the result's, its seconds and those of RL50."""

    inputs: list[float]
    scores: list[float]
    seconds: list[float]
    rl50_seconds: list[float]

    @property
    def score(self) -> float:
        return fmean(self.scores)

    @property
    def rl50(self) -> float:
        return sum(self.seconds) / sum(self.rl50_seconds)


class Runner:
    """Runs the first `limit` cases of each suite, by the wall clock or by processor time."""

    COLUMNS = ("Suite", "Cases", "Input", "Result", "Worst", "Least gain", "Seconds", "RL50")

    def __init__(self, limit: int | None = None, cpu_time: bool = False) -> None:
        self.limit = limit
        self.clock = time.process_time if cpu_time else time.perf_counter
        self._rl50: dict[tuple[Shape, Shape], float] = {}

    def row(
        self,
        name: str,
        cases: Iterable[Case],
        restore: Restore,
        score: Score = psnr,
        *,
        warm_up: bool = True,
    ) -> Measurement:
        """`measure`, and print a row that goes under `print_header(*Runner.COLUMNS)`."""
        found = self.measure(cases, restore, score, warm_up=warm_up)
        gains = np.subtract(found.scores, found.inputs)
        decibels = fmean(found.inputs), found.score, min(found.scores), gains.min()
        print_row(name, len(gains), *decibels, f"{fmean(found.seconds):.3f}", found.rl50)
        return found

    def measure(
        self, cases: Iterable[Case], restore: Restore, score: Score = psnr, *, warm_up: bool = True
    ) -> Measurement:
        """Score and time `restore`. With `warm_up` it gets the first case once more, untimed."""
        found = Measurement([], [], [], [])
        for case in islice(cases, self.limit):
            if warm_up and not found.scores:
                restore(case)
            start = self.clock()
            result = restore(case)
            found.seconds.append(self.clock() - start)
            found.inputs.append(score(case.observed, case.sharp))
            found.scores.append(score(result, case.sharp))
            found.rl50_seconds.append(self.rl50_seconds(case))
        return found

    def rl50_seconds(self, case: Case) -> float:
        """The warm time of RL50, which depends on sizes alone and is measured once for each."""
        kernel = _STAND_IN_KERNEL if case.kernel is None else case.kernel
        sizes = case.observed.shape, kernel.shape
        if sizes not in self._rl50:
            planes = np.moveaxis(np.atleast_3d(case.observed).astype(np.float64), -1, 0)
            richardson_lucy(planes[0], kernel, num_iter=2)
            start = self.clock()
            for plane in planes:
                richardson_lucy(plane, kernel, num_iter=50)
            self._rl50[sizes] = self.clock() - start
        return self._rl50[sizes]


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: object) -> None:
    """One row of a Markdown table; floats get two decimals."""
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)

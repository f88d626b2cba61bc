"""Long work reports the fraction that it has done to a callback."""

import threading
from collections.abc import Callable
from functools import partial

Progress = Callable[[float], None]

_TICKS = 2**20  # a step is counted in whole ticks, so that the steps add up to exactly 1


def silent(fraction: float) -> None:
    """The callback of a caller who does not watch."""


def as_progress(callback: Progress | None) -> Progress:
    """A user's `progress` argument."""
    if callback is not None and not callable(callback):
        raise ValueError(f"progress must be a function of the fraction done, not {callback!r}")
    return silent if callback is None else callback


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """A callback for the step that takes the whole from `start` to `stop`."""
    return lambda fraction: progress(start + (stop - start) * fraction)


def portions(progress: Progress, count: int) -> list[Progress]:
    """Callbacks for equal steps that may run at the same time. What they report never falls."""
    reached, total, lock = [0] * count, 0, threading.Lock()

    def report(index: int, fraction: float) -> None:
        nonlocal total
        ticks = round(min(fraction, 1) * _TICKS)
        with lock:
            if ticks > reached[index]:
                total += ticks - reached[index]
                reached[index] = ticks
                progress(total / (count * _TICKS))

    return [partial(report, index) for index in range(count)]

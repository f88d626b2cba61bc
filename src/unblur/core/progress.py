"""Long work reports the fraction that it has done to a callback."""

from collections.abc import Callable
from functools import partial

Progress = Callable[[float], None]


def silent(fraction: float) -> None:
    """The callback of a caller who does not watch."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """A callback for the step that takes the whole from `start` to `stop`."""
    return lambda fraction: progress(start + (stop - start) * fraction)


def portions(progress: Progress, count: int) -> list[Progress]:
    """Callbacks for equal steps that may run at the same time."""
    done = [0.0] * count

    def report(index: int, fraction: float) -> None:
        done[index] = fraction
        progress(sum(done) / count)

    return [partial(report, index) for index in range(count)]

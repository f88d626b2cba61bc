"""Long work reports the fraction that it has done to a callback."""

from collections.abc import Callable

Progress = Callable[[float], None]


def silent(fraction: float) -> None:
    """The callback of a caller who does not watch."""


def portion(progress: Progress, start: float, stop: float) -> Progress:
    """A callback for the step that takes the whole from `start` to `stop`."""
    return lambda fraction: progress(start + (stop - start) * fraction)

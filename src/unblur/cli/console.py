"""Messages and progress. Both go to standard error, which leaves standard output for results."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from unblur.core.progress import Progress, silent

# Failures that bad input or a bad environment cause, as opposed to a fault in the program.
EXPECTED = (ValueError, OSError, MemoryError, ImportError)

_PATIENCE = 0.5  # seconds of work before a bar appears


def plain(text: object) -> str:
    """Text that a terminal shows and does not act on: control characters are spelled out."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    """Tell the user one line."""
    print(plain(message), file=sys.stderr, flush=True)


def cause(error: BaseException) -> str:
    """What went wrong, in words."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}"


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A callback that takes the fraction done and, in a terminal, shows it once work runs long."""
    if not sys.stderr.isatty():
        yield silent
        return

    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(plain(label), total=1.0)
    start = time.monotonic()

    def show(fraction: float) -> None:
        bar.update(task, completed=fraction)
        if time.monotonic() - start > _PATIENCE:
            bar.start()

    try:
        yield show
    finally:
        bar.stop()


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Stop before the work is done if its output may not be written."""
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists; --overwrite replaces it")

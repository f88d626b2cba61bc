"""Time and peak memory of a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def run_python(arguments: list[str | Path], cpu_time: bool) -> Cost:
    """A child starts out with its parent's peak memory, so keep large arrays out of the caller."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"{arguments} failed with status {child.returncode}")
    seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - start
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, printed)

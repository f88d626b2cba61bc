"""Keep a GPU supplied with examples, which it uses up faster than one core can make them."""

import sys
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from unblur.cascade.data_step import Problem
from unblur.training.examples import Batch, Examples

_KEPT_CROPS = 8192  # about 2 GB on the device


class _Supply(IterableDataset[Any]):
    def __init__(self, examples: Examples, size: int) -> None:
        self._examples, self._size = examples, size

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        assert worker is not None
        self._examples.branch(worker.id)
        while True:
            problem, *answers = self._examples.batch(self._size)
            yield list(vars(problem).values()), answers


def feed(examples: Examples, size: int, device: torch.device, workers: int) -> Generator[Batch]:
    """Endless batches, which `workers` other processes make, or this one if there are none.

    When the workers fall behind, a recent batch comes again: that teaches more than waiting.
    """
    while not workers:
        yield examples.batch(size)
    supply = _Supply(examples, size)
    loader = DataLoader(
        supply,
        None,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        # Forked workers share the pictures; any others each get a copy.
        multiprocessing_context="fork" if sys.platform == "linux" else None,
    )
    made = iter(loader)
    recent: deque[Batch] = deque(maxlen=1 + _KEPT_CROPS // size)
    rng = np.random.default_rng(0)

    def moved(parts: list[Any]) -> list[Any]:
        return [p.to(device, non_blocking=True) if torch.is_tensor(p) else p for p in parts]

    with ThreadPoolExecutor(1) as waiter:
        coming = waiter.submit(next, made)
        while True:
            if recent and not coming.done():
                yield recent[rng.integers(len(recent))]
                continue
            problem, answers = map(moved, coming.result())
            coming = waiter.submit(next, made)
            recent.append(Batch(Problem(*problem), *answers))
            yield recent[-1]

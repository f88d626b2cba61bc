"""One budget of threads, shared between tiles, channels and chains."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def available() -> int:
    """How many threads the calling code may keep busy."""
    if limit := _limit.get():
        return limit
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def limited(count: int | None) -> Iterator[None]:
    """Let the enclosed work use `count` threads; None leaves the budget as it is."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def parallel_map[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> list[Outcome]:
    """`work` on each item, in order. Nested calls share the budget instead of multiplying it."""
    items = list(items)
    budget = available()
    workers = min(budget, len(items))
    if workers <= 1:
        return [work(item) for item in items]

    def within_share(item: Item) -> Outcome:
        with limited(budget // workers):
            return work(item)

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(within_share, items))

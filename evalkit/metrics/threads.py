"""Spreads numpy work over the cores. Results never depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

BLOCK = 2**16  # rows whose temporaries stay in the cache
_WORTH_THREADS = 2**18
_MOST_THREADS = 8
_NAME = "evalkit-metrics"


def threaded(work: Callable[[T], R], items: Iterable[T], size: int) -> list[R]:
    """`work` on each item, in order. `size` is the number of array elements that they touch together."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    items = list(items)
    if size < _WORTH_THREADS or min(cores, len(items)) < 2 or threading.current_thread().name.startswith(_NAME):
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(min(cores, _MOST_THREADS), _NAME)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def blocks(n: int, width: int = 1) -> list[slice]:
    """Runs of rows with about BLOCK elements each; at least one, so that no rows still give a result."""
    step = max(1, BLOCK // width)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]

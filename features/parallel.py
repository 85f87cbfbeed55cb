"""Threads for kernels that release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def core_count() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, length: int) -> list[tuple[int, int]]:
    """(start, stop) pairs that cover range(count), each at most `length` long."""
    return [(start, min(start + length, count)) for start in range(0, count, length)]


def _mark_worker() -> None:
    _thread.is_worker = True


def map_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None) -> Iterator[Result]:
    """Yield `work(item)` in order, holding only a few results at a time.

    A call made from inside `work` runs inline, so nested stages never oversubscribe the cores.
    """
    if getattr(_thread, "is_worker", False):
        yield from map(work, items)
        return
    threads = threads or core_count()
    pool = ThreadPoolExecutor(threads, initializer=_mark_worker)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

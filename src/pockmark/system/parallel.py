"""Runs jobs on threads in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

# Begins a stage of so many steps, and returns what to call after each.
Progress = Callable[[str, int], Callable[[], None]]


def silently(stage: str, total: int) -> Callable[[], None]:
    return lambda: None


def ordered_map(work: Callable[[Job], Done], jobs: Iterable[Job], workers: int) -> Iterator[Done]:
    """Like `Executor.map`, but it takes jobs only a little ahead of whoever reads the results."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Done]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            while pending and (len(pending) > 2 * workers or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class Budget:
    """Makes jobs wait their turn for a share of something. One that needs it all runs alone."""

    def __init__(self, total: float) -> None:
        self._total, self._used = int(total), 0
        self._turn, self._changed = threading.Lock(), threading.Condition()

    @contextmanager
    def hold(self, amount: float) -> Iterator[None]:
        share = min(int(amount), self._total)
        with self._turn, self._changed:
            self._changed.wait_for(lambda: self._used + share <= self._total)
            self._used += share
        try:
            yield
        finally:
            with self._changed:
                self._used -= share
                self._changed.notify_all()

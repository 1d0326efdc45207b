"""Joins calls from several threads into batches, as Triton's dynamic batching does."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")


class Batcher(Generic[Job, Done]):
    """Whichever caller gets its turn runs what has queued up meanwhile, so nobody waits idly."""

    def __init__(
        self, run: Callable[[list[Job]], list[Done]], limit: int, size_of: Callable[[Job], int]
    ) -> None:
        self._run, self._limit, self._size_of = run, limit, size_of
        self._waiting: deque[tuple[Job, Future[Done]]] = deque()
        self._turn = threading.Lock()

    def __call__(self, job: Job) -> Done:
        done: Future[Done] = Future()
        self._waiting.append((job, done))
        with self._turn:
            while not done.done():
                self._finish(self._take())
        return done.result()

    def _take(self) -> list[tuple[Job, Future[Done]]]:
        batch = [self._waiting.popleft()]
        room = self._limit - self._size_of(batch[0][0])
        while self._waiting and (room := room - self._size_of(self._waiting[0][0])) >= 0:
            batch.append(self._waiting.popleft())
        return batch

    def _finish(self, batch: list[tuple[Job, Future[Done]]]) -> None:
        try:
            results = self._run([job for job, _ in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
                return
            for entry in batch:  # one at a time, so that only the culprit fails
                self._finish([entry])
            return
        for (_, done), result in zip(batch, results, strict=True):
            done.set_result(result)

"""Merges the questions of concurrent requests into batches."""

import collections
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

MAX_BATCH_SIZE = 32
MAX_WAIT_SECONDS = 0.02
"""The longest that a worker delays a batch, so that the clients of the previous batch can join it."""

BatchFunction = Callable[[list[Any]], Sequence[Any]]
"""Returns a result or an exception for each item."""


class BatchQueue:
    """A FIFO queue whose `worker_count` threads call `process_batch`. Thread-safe."""

    def __init__(self, process_batch: BatchFunction, worker_count: int = 1) -> None:
        self._process_batch = process_batch
        self._entries: collections.deque[tuple[Any, Future[Any]]] = collections.deque()
        self._condition = threading.Condition()
        self._is_closed = False
        self._workers = [threading.Thread(target=self._run_worker, daemon=True) for _ in range(worker_count)]
        for worker in self._workers:
            worker.start()

    def __len__(self) -> int:
        """The number of items that no worker has taken yet."""
        return len(self._entries)

    def submit_items(self, items: Sequence[Any]) -> list[Future[Any]]:
        """Returns a future per item. The item of a cancelled future is not processed."""
        futures: list[Future[Any]] = [Future() for _ in items]
        with self._condition:
            self._entries.extend(zip(items, futures, strict=True))
            self._condition.notify()
        return futures

    def close(self) -> None:
        """Processes the remaining items, and stops the workers."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        for worker in self._workers:
            worker.join()

    def _run_worker(self) -> None:
        expected_size, deadline = 1, 0.0
        while entries := self._take_batch(expected_size, deadline):
            start_time = time.monotonic()
            try:
                results = self._process_batch([item for item, _ in entries])
            except Exception as error:
                results = [error] * len(entries)
            end_time = time.monotonic()
            # Without a delay, the first client to send its next question would get a batch to itself.
            expected_size = min(len(entries) + len(self), MAX_BATCH_SIZE)
            deadline = end_time + min(end_time - start_time, MAX_WAIT_SECONDS)
            for (_, future), result in zip(entries, results, strict=True):
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _take_batch(self, expected_size: int, deadline: float) -> list[tuple[Any, Future[Any]]]:
        """Waits for `expected_size` items until `deadline`, then for one. Returns none once the queue is closed."""
        batch: list[tuple[Any, Future[Any]]] = []
        with self._condition:
            self._condition.wait_for(lambda: len(self) >= expected_size, deadline - time.monotonic())
            while not batch and (self._entries or not self._is_closed):
                self._condition.wait_for(lambda: self._entries or self._is_closed)
                while self._entries and len(batch) < MAX_BATCH_SIZE:
                    if (entry := self._entries.popleft())[1].set_running_or_notify_cancel():
                        batch.append(entry)
            if self._entries:
                self._condition.notify()
        return batch

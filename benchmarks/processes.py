"""Runs each benchmarked system in its own process, with identical settings."""

import contextlib
import multiprocessing
import statistics
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from headhunter_tf import runtime

Worker = Callable[..., Any]
"""Takes a function and its arguments, calls it in the worker's process, and returns the result."""

_PROCESS_LIFETIME = contextlib.ExitStack()


def _initialize_worker() -> None:
    """PyTorch's processes are tuned too, so that no ratio comes from the allocator or the garbage collector."""
    _PROCESS_LIFETIME.enter_context(runtime.tune_process())
    runtime.configure_tensorflow()


def start_worker(stack: contextlib.ExitStack) -> Worker:
    """Starts a process that exits when `stack` closes."""
    pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _initialize_worker))
    return lambda function, *arguments: pool.submit(function, *arguments).result()


def call_in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with contextlib.ExitStack() as stack:
        return start_worker(stack)(function, *arguments)


def compute_medians(
    workers: Mapping[str, Worker], round_count: int, function: Callable[..., float], *arguments: Any
) -> dict[str, float]:
    """Returns each worker's median result. Workers alternate, so a change in machine load affects them equally."""
    rounds = [[worker(function, *arguments) for worker in workers.values()] for _ in range(round_count)]
    return dict(zip(workers, map(statistics.median, zip(*rounds, strict=True)), strict=True))

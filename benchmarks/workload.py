"""The input and the interface of each system in the speed benchmark."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from headhunter_tf import Question

MATMUL_SHAPE = (2048, 768, 3072)


@dataclass(frozen=True)
class Workload:
    checkpoint_directory: str
    fact_count: int
    precision: str
    questions: list[Question]
    """With their facts. Training makes one update from all of them."""
    temporary_directory: str


class System(Protocol):
    def process_questions(self, question_count: int) -> None:
        """Trains on the first `question_count` questions, or answers them starting from text."""

    def count_token_layers(self) -> float:
        """Returns the dense computation for all the questions, padding included, in tokens times layers."""

    def measure_peak_flops(self) -> float:
        """Returns the FLOP/s of a large matrix multiplication in the system's framework."""


def measure_matmul_flops(multiply: Callable[[], object]) -> float:
    """Returns the best FLOP/s of `multiply`, which computes a product of `MATMUL_SHAPE`."""
    row_count, inner_size, column_count = MATMUL_SHAPE
    return 2 * row_count * inner_size * column_count / min(measure_seconds(multiply) for _ in range(10))


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time

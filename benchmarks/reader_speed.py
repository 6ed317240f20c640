"""Benchmarks our BiDAF against PyTorch's of the same size on the same questions, and prints a Markdown table.

    python -m benchmarks.reader_speed DATA

Each system has its own process. They alternate, and a figure is the median of the rounds. Training is an
epoch of tokenized questions; answering goes from text to text.
"""

import argparse
import contextlib
import importlib
import itertools
import os
import random
import tempfile
from dataclasses import dataclass
from typing import Any

from benchmarks.processes import compute_medians, start_worker
from benchmarks.reader_data import StudyData
from benchmarks.workload import measure_seconds
from headhunter_tf import PassageQuestion

BATCH_SIZE = 32
SYSTEMS = {
    "ours": ("benchmarks.reader_ours", "HeadhunterSystem"),
    "pytorch-ordinary": ("benchmarks.reader_peer", "PeerSystem"),
    "pytorch-tuned": ("benchmarks.reader_peer", "PeerSystem"),
}

_system: Any


@dataclass(frozen=True)
class Workload:
    questions: list[PassageQuestion]
    vectors_file: str
    hidden_size: int
    rnn: str
    temporary_directory: str


def _start_system(name: str, workload: Workload) -> int:
    """Creates and warms up the system, and returns its parameter count."""
    global _system
    module_name, class_name = SYSTEMS[name]
    _system = getattr(importlib.import_module(module_name), class_name)(name, workload)
    _system.train_epoch()
    _system.answer_questions(len(workload.questions))
    return int(_system.count_parameters())


def _time_training() -> float:
    return measure_seconds(_system.train_epoch)


def _time_inference(question_count: int) -> float:
    return measure_seconds(lambda: _system.answer_questions(question_count))


def measure_systems(workload: Workload, round_count: int) -> dict[str, list[str]]:
    """Returns each system's table cells."""
    question_count = len(workload.questions)
    with contextlib.ExitStack() as stack:
        workers = {name: start_worker(stack) for name in SYSTEMS}
        parameter_counts = {name: worker(_start_system, name, workload) for name, worker in workers.items()}
        training_seconds = compute_medians(workers, round_count, _time_training)
        inference_seconds = compute_medians(workers, round_count, _time_inference, question_count)
        latencies = compute_medians(workers, round_count, _time_inference, 1)
    return {
        name: [
            f"{parameter_counts[name]:,}",
            f"{question_count / training_seconds[name]:.1f}",
            f"{question_count / inference_seconds[name]:.1f}",
            f"{1000 * latencies[name]:.1f}",
        ]
        for name in SYSTEMS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="holds squad/ and glove/")
    parser.add_argument("--sizes", nargs="+", type=int, default=[100])
    parser.add_argument("--rnns", nargs="+", choices=("lstm", "gru"), default=["lstm", "gru"])
    parser.add_argument("--questions", type=int, default=256, help="per round, sampled once")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    data = StudyData(arguments.data)
    questions = random.Random(0).sample(data.train_from_dev, arguments.questions)
    print(f"{os.cpu_count()} cores, float32, {arguments.questions} questions, median of {arguments.rounds} rounds\n")
    print("| Size | Layers | System | Trained weights | Training, questions/s | Inference, questions/s | Latency, ms |")
    print("|---" * 7 + "|")
    for hidden_size, rnn in itertools.product(arguments.sizes, arguments.rnns):
        with tempfile.TemporaryDirectory() as directory:
            workload = Workload(questions, data.vectors_file, hidden_size, rnn, directory)
            for name, cells in measure_systems(workload, arguments.rounds).items():
                print(f"| {' | '.join([str(hidden_size), rnn, name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()

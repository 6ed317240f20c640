"""Benchmarks Headhunter against PyTorch on the same questions and facts, and prints a Markdown table.

Each system has its own process. They alternate, and a figure is the median of the rounds. Ratios are
against the fastest `tuned` peer of the same cell.
"""

import argparse
import contextlib
import importlib
import itertools
import os
import random
import resource
import sys
import tempfile
from types import ModuleType

import headhunter_tf
from benchmarks.processes import call_in_new_process, compute_medians, start_worker
from benchmarks.workload import System, Workload, measure_seconds
from headhunter_tf import runtime
from headhunter_tf.modeling.pretrained import load_pretrained_checkpoint

HEADHUNTER_SYSTEMS = ("defaults", "saved-model", "cross")
PEER_SYSTEMS = ("tuned", "tuned-compile", "tuned-onnx", "paper")
_INFERENCE_ONLY_SYSTEMS = ("saved-model", "tuned-onnx")
_MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased", "albert/albert-base-v2"]

_system: System


def _import_system_module(name: str) -> ModuleType:
    if name in HEADHUNTER_SYSTEMS:
        # transformers would import PyTorch and inflate our memory. It checks for it once, so hide it for that check.
        sys.modules["torch"] = None  # type: ignore[assignment]
        importlib.import_module("transformers").is_torch_available()
        del sys.modules["torch"]
    return importlib.import_module("benchmarks.ours" if name in HEADHUNTER_SYSTEMS else "benchmarks.peers")


def _write_run(name: str, workload: Workload) -> None:
    _import_system_module(name).write_run(name, workload)


def _start_system(name: str, task: str, workload: Workload) -> None:
    global _system
    _system = getattr(_import_system_module(name), task.capitalize())(name, workload)
    _system.process_questions(len(workload.questions))


def _time_system(question_count: int) -> float:
    return measure_seconds(lambda: _system.process_questions(question_count))


def _get_peak_gib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _count_token_layers() -> float:
    return _system.count_token_layers()


def _measure_peak_flops() -> float:
    return _system.measure_peak_flops()


def measure_systems(names: list[str], task: str, workload: Workload, round_count: int) -> dict[str, list[str]]:
    """Returns each system's table cells."""
    question_count, is_answering = len(workload.questions), task == "answering"
    with contextlib.ExitStack() as stack:
        workers = {name: start_worker(stack) for name in names if is_answering or name not in _INFERENCE_ONLY_SYSTEMS}
        for name, worker in workers.items():
            if is_answering and name in HEADHUNTER_SYSTEMS:
                call_in_new_process(_write_run, name, workload)
            worker(_start_system, name, task, workload)
        latencies = compute_medians(workers, round_count, _time_system, 1) if is_answering else {}
        durations = compute_medians(workers, round_count, _time_system, question_count)
        # Memory is read first, because the other two measurements allocate.
        peak_gib = {name: worker(_get_peak_gib) for name, worker in workers.items()}
        token_layers = {name: worker(_count_token_layers) for name, worker in workers.items()}
        peak_flops = max(worker(_measure_peak_flops) for worker in workers.values())

    encoder = load_pretrained_checkpoint(workload.checkpoint_directory).config
    layer_weight_count = encoder.hidden_size * (4 * encoder.hidden_size + 2 * encoder.intermediate_size)
    flops_per_token_layer = (2 if is_answering else 6) * layer_weight_count
    peer_duration = min((durations[name] for name in workers if name.startswith("tuned")), default=float("nan"))
    return {
        name: [
            f"{question_count / duration:.2f}",
            f"{peer_duration / duration:.2f}",
            f"{1000 * latencies[name]:.0f}" if is_answering else "",
            f"{peak_gib[name]:.1f}",
            f"{token_layers[name] * flops_per_token_layer / duration / peak_flops:.0%} of {peak_flops / 1e9:.0f}",
        ]
        for name, duration in durations.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True)
    parser.add_argument("--inputs", nargs="+", required=True, help="files of questions with answers")
    parser.add_argument("--models", nargs="+", default=_MODELS)
    parser.add_argument("--facts", nargs="+", type=int, default=[1, 7, 20])
    parser.add_argument(
        "--systems", nargs="+", choices=HEADHUNTER_SYSTEMS + PEER_SYSTEMS, default=HEADHUNTER_SYSTEMS + PEER_SYSTEMS
    )
    parser.add_argument("--tasks", nargs="+", choices=("answering", "training"), default=["answering", "training"])
    parser.add_argument("--questions", type=int, default=16, help="per round, sampled once")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    precision, round_count = call_in_new_process(runtime.resolve_precision, "auto"), arguments.rounds
    print(f"{os.cpu_count()} cores, {precision}, {arguments.questions} questions, median of {round_count} rounds\n")
    print("| Encoder | Questions | K | Task | System ", end="")
    print("| Questions/s | Ratio | Latency, ms | Peak GiB | Share of GFLOP/s |\n" + "|---" * 10 + "|")
    for model, path, fact_count in itertools.product(arguments.models, arguments.inputs, arguments.facts):
        sample = random.Random(0).sample(list(headhunter_tf.read_questions(path)), arguments.questions)
        questions = list(headhunter_tf.retrieve(sample, corpus=arguments.corpus, cs_len=fact_count))
        checkpoint_directory = load_pretrained_checkpoint(model).directory
        for task in arguments.tasks:
            with tempfile.TemporaryDirectory() as directory:
                workload = Workload(checkpoint_directory, fact_count, precision, questions, directory)
                for name, cells in measure_systems(arguments.systems, task, workload, round_count).items():
                    labels = [os.path.basename(model), os.path.basename(path), str(fact_count), task, name]
                    print(f"| {' | '.join(labels + cells)} |", flush=True)


if __name__ == "__main__":
    main()

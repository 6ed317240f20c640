"""Times each command and its Python form with the defaults, on a small and a large input, and prints a Markdown table.

Each command has its own process. The Python forms share one that has already imported TensorFlow, and those that
answer share a loaded model.
"""

import argparse
import contextlib
import functools
import importlib
import itertools
import json
import os
import tempfile
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

import headhunter_tf
from benchmarks.usage import run_command
from benchmarks.workload import measure_seconds
from headhunter_tf import runtime

QUESTION, OPTIONS = "Where is milk kept cold?", ["oven", "fridge", "drawer"]
RUN_DIRECTORY = "runs/headhunter"


class Job(NamedTuple):
    flags: dict[str, Any]
    python_call: Callable[[], object] | None
    positional: tuple[str, ...] = ()


def create_jobs(corpus: str, questions: str) -> dict[str, Job]:
    train_flags: dict[str, Any] = {"corpus": corpus, "train_file": questions, "num_train_epochs": 1}
    tune_flags: dict[str, Any] = train_flags | {
        "num_train_epochs": 0.25,
        "max_trials": 2,
        "search": "learning_rate=5e-5,1e-4",
    }
    augment_flags = {"corpus": corpus, "max_questions": 200}
    predict_flags = {"model": RUN_DIRECTORY, "input": questions}
    get_model: Callable[[], Any] = functools.cache(lambda: headhunter_tf.load(RUN_DIRECTORY))

    return {
        "index": Job({"corpus": corpus}, None),
        "retrieve": Job(
            {"corpus": corpus, "input": questions}, lambda: list(headhunter_tf.retrieve(questions, corpus=corpus))
        ),
        "augment": Job(augment_flags, lambda: headhunter_tf.augment(**augment_flags)),
        "train": Job(train_flags, lambda: headhunter_tf.train(**train_flags)),
        "tune": Job(tune_flags, lambda: headhunter_tf.tune(**tune_flags)),
        "ask": Job({"model": RUN_DIRECTORY}, lambda: get_model().ask(QUESTION, OPTIONS), (QUESTION, *OPTIONS)),
        "predict": Job(predict_flags, lambda: list(get_model().predict(questions))),
        "evaluate": Job(predict_flags, lambda: get_model().evaluate(questions)),
        "export": Job({"model": RUN_DIRECTORY, "export_dir": "export"}, lambda: get_model().export("export")),
    }


def time_command(name: str, job: Job) -> str:
    return "{:.1f} | {:.1f}".format(*run_command(name, *job.positional, **job.flags))


def time_python_call(name: str, job: Job) -> str:
    if job.python_call is None:
        run_command(name, **job.flags)
        return ""
    runtime.configure_tensorflow()
    importlib.import_module("tf_keras")
    return f"{measure_seconds(job.python_call):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=os.path.abspath)
    parser.add_argument("--input", required=True, type=os.path.abspath, help="questions with answers")
    parser.add_argument("--questions", type=int, default=500, help="the question count of the large input")
    arguments = parser.parse_args()

    sample = files("headhunter_tf.data") / "sample"
    cells = {}
    with tempfile.TemporaryDirectory() as directory:
        with open(large_file := os.path.join(directory, "large.jsonl"), "w") as file:
            for question in itertools.islice(headhunter_tf.read_questions(arguments.input), arguments.questions):
                print(json.dumps(question.to_json()), file=file)
        sizes = {"small": (str(sample / "facts.txt"), str(sample / "dev.csv")), "large": (arguments.corpus, large_file)}
        # Commands run first, before TensorFlow raises this process's peak memory.
        for measure, size in itertools.product((time_command, time_python_call), sizes):
            with contextlib.chdir(tempfile.mkdtemp(dir=directory)):
                os.environ["HEADHUNTER_CACHE"] = os.path.abspath("cache")
                cells[size, measure] = {name: measure(name, job) for name, job in create_jobs(*sizes[size]).items()}

    print("| Command | Small, s | Peak GiB | In Python, s | Large, s | Peak GiB | In Python, s |\n" + "|---" * 7 + "|")
    for name in cells["small", time_command]:
        row = (cells[key][name] for key in itertools.product(sizes, (time_command, time_python_call)))
        print(f"| `{name}` | {' | '.join(row)} |")


if __name__ == "__main__":
    main()

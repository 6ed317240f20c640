"""Trains and scores the multiple-choice models of docs/results.md, and prints its tables. The same command resumes it.

DATA holds `commonsenseqa/`, `openbookqa/` and `knowledge/`. Each figure is saved to results.json in this
directory, and is not measured again unless it is deleted there.
"""

import argparse
import dataclasses
import itertools
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import headhunter_tf
from headhunter_tf import Headhunter, Option, Question, runtime
from headhunter_tf.storage import paths
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.tasks.multiple_choice.metrics import compute_wilson_interval

DATASETS = {
    "commonsenseqa": (
        "commonsenseqa/train_rand_split.jsonl",
        "commonsenseqa/dev_rand_split.jsonl",
        "knowledge/conceptnet-sentences.txt.gz",
    ),
    "openbookqa": ("openbookqa/train.jsonl", "openbookqa/dev.jsonl", "openbookqa/openbook.txt"),
}
MODELS: dict[str, dict[str, Any]] = {
    "no-facts": {"cs_len": 0},
    "defaults": {},
    "no-facts-two-epochs": {"cs_len": 0, "num_train_epochs": 2},
    "defaults-two-epochs": {"num_train_epochs": 2},
    "cpu-small": {"layout": "both"},
    "shared": {"layout": "shared"},
    "paper-no-facts": {"task_name": "baseline", "cs_len": 0},
    "paper-concatenated": {"task_name": "baseline"},
    "paper-mean": {"task_name": "rerank_csqa_without_rerank"},
    "paper-headhunter": {"task_name": "rerank_csqa"},
    "bert-base": {"origin_model": "google-bert/bert-base-uncased", "cs_len": 7, "num_train_epochs": 0.1},
    "albert-base": {"origin_model": "albert/albert-base-v2", "cs_len": 7, "num_train_epochs": 0.1},
    "base": {"origin_model": "FacebookAI/roberta-base", "num_train_epochs": 3},
    "roberta-base": {"origin_model": "FacebookAI/roberta-base", "cs_len": 7},
    "roberta-base-no-facts": {"origin_model": "FacebookAI/roberta-base", "cs_len": 0},
}
# Stored figures for a setting that no flag selects. They are printed, and cannot be measured again.
STORED_ONLY_MODELS = ("roberta-base-no-leading-space", "roberta-base-no-facts-no-leading-space")
SWEEPS = {f"K {k}": (k, 0.0) for k in (1, 3, 7, 20)} | {f"K {k}, half random": (k, 0.5) for k in (7, 20)}
RESULTS_FILE = str(Path(__file__).with_name("results.json"))


def add_random_facts(questions: list[Question], random_fraction: float) -> Iterator[Question]:
    """Replaces each fact, with probability `random_fraction`, by one retrieved for a random option of any question."""
    rng = random.Random(0)
    pool = [fact for question in questions for option in question.options for fact in option.facts or ()]
    for question in questions:
        options = (
            Option(
                option.text,
                tuple(rng.choice(pool) if rng.random() < random_fraction else fact for fact in option.facts or ()),
            )
            for option in question.options
        )
        yield dataclasses.replace(question, options=tuple(options))


def measure_run(arguments: argparse.Namespace, dataset: str, model: str, seed: int, results: dict[str, Any]) -> None:
    train, dev, corpus = (os.path.join(arguments.data, name) for name in DATASETS[dataset])
    name = f"{dataset}-{model}-{seed}"
    columns = {"accuracy": (None, 0.0), **(SWEEPS if arguments.sweeps and MODELS[model].get("cs_len") != 0 else {})}
    for column, (fact_count, random_fraction) in columns.items():
        if column in results.get(name, {}):
            continue
        files = {"train_file": train, "dev_file": dev, "corpus": corpus, "output_dir": arguments.output}
        flags: dict[str, Any] = files | {"num_train_epochs": 1} | MODELS[model]
        run = headhunter_tf.train(save_model_name=name, seed=seed, **flags)
        if fact_count:
            query = {"cs_mode": RunDirectory(run["model"]).read_manifest().model["cs_mode"], "cs_len": fact_count}
            questions = add_random_facts(list(headhunter_tf.retrieve(dev, corpus=corpus, **query)), random_fraction)
            run = Headhunter.load(run["model"], cs_len=fact_count).evaluate(questions)
        results.setdefault(name, {"count": run["count"]})[column] = round(run["accuracy"], 4)
        paths.write_json(RESULTS_FILE, dict(sorted(results.items())))


def print_table(results: dict[str, Any]) -> None:
    print(f"| Data set | Model | Accuracy by seed | Mean | 95% interval | {' | '.join(SWEEPS)} |")
    print("|---" * (5 + len(SWEEPS)) + "|")
    for dataset, model in itertools.product(DATASETS, [*MODELS, *STORED_ONLY_MODELS]):
        if runs := [each for name, each in results.items() if name.rpartition("-")[0] == f"{dataset}-{model}"]:

            def format_mean(column: str, runs: list[dict[str, float]] = runs) -> str:
                values = [run[column] for run in runs if column in run]
                return f"{100 * sum(values) / len(values):.1f}" if values else ""

            low, high = compute_wilson_interval(
                round(float(format_mean("accuracy")) / 100 * runs[0]["count"]), runs[0]["count"]
            )
            seeds = ", ".join(f"{100 * run['accuracy']:.1f}" for run in runs)
            interval = f"{100 * low:.1f} to {100 * high:.1f}"
            cells = [dataset, model, seeds, format_mean("accuracy"), interval, *map(format_mean, SWEEPS)]
            print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("output", help="the parent directory of the runs")
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument(
        "--models", nargs="*", choices=MODELS, default=list(MODELS), help="with no value, only print the table"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--sweeps", action="store_true", help="also answer with other K, and with random facts")
    arguments = parser.parse_args()
    results = paths.read_json(RESULTS_FILE) if paths.path_exists(RESULTS_FILE) else {}
    for seed, model, dataset in itertools.product(arguments.seeds, arguments.models, arguments.datasets):
        measure_run(arguments, dataset, model, seed, results)
    print_table(results)


if __name__ == "__main__":
    with runtime.tune_process():
        main()

"""Trains and scores the readers of docs/extractive.md, and prints Markdown tables. The same command resumes it.

    python -m benchmarks.reader_study DATA OUTPUT [--parts PART ...]

DATA holds `squad/` and `glove/`. Every figure is on the CS224n half, which is not used for selection.
"""

import argparse
import dataclasses
import glob
import itertools
import logging
import os
import random
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import headhunter_tf
from benchmarks.reader_data import StudyData
from headhunter_tf import PassageAnswer, PassageQuestion, runtime
from headhunter_tf.augmentation.augment import augment
from headhunter_tf.data.passages import read_squad, write_squad
from headhunter_tf.storage import paths
from headhunter_tf.tasks.extractive_qa.metrics import compute_metrics, score_answers

TRANSFORMER = {
    "origin_model": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "crop_length": 80,
    "dropout": 0.0,
    "learning_rate": 1.5e-4,
    "num_train_epochs": 1,
}
BIDAF = {
    "reader": "bidaf",
    "hidden_size": 64,
    "dropout": 0.1,
    "learning_rate": 3e-3,
    "warmup": 0.03,
    "train_batch_size": 32,
    "num_train_epochs": 2,
    "check_loss_step": 1000,
}
SMALL_BIDAF = BIDAF | {"crop_length": 48, "check_loss_step": None}
EMBEDDING_BASELINE = SMALL_BIDAF | {"characters": "none", "num_train_epochs": 5}
EMBEDDINGS: dict[str, dict[str, Any]] = {
    "words": {},
    "characters-concatenated": {"characters": "concatenated"},
    "characters-pooled": {"characters": "pooled"},
    "subwords-concatenated": {"subwords": "concatenated"},
    "subwords-pooled": {"subwords": "pooled"},
    "characters-subwords-mlp": {"characters": "pooled", "subwords": "pooled", "join": "mlp"},
    "trainable-words": {"trainable_words": True},
}
SUBSET_ARTICLES = 20
GENERATOR_EPOCHS = 4
LABEL_SHARES = (0.5, 0.75, 1.0)
METHODS = ("none", "naive", "neural")
TARGET_ANSWERABLE_F1 = 55
COLUMNS = {"exact": "Exact", "f1": "F1", "HasAns_f1": "F1, answerable", "NoAns_f1": "F1, unanswerable"}


class Study:
    def __init__(self, data: str, output: str) -> None:
        self._data, self._output = StudyData(data), output

    def run_transformer(self) -> None:
        self._report_accuracy("transformer", lambda: self._data.create_training_set(9500, 900), TRANSFORMER)

    def run_bidaf(self) -> None:
        self._report_accuracy("bidaf", lambda: self._data.create_training_set(87_599, 8000), BIDAF)

    def run_embeddings(self) -> None:
        subset = self._get_or_write_questions("subset", self._sample_subset)
        results = {
            name: self._run_ablation(name, subset, EMBEDDING_BASELINE | overrides)
            for name, overrides in EMBEDDINGS.items()
        }
        _print_comparison("Embeddings", results)
        _plot_dev_losses({name: result["dev loss"] for name, result in results.items()}, self._get_path("dev-loss.svg"))

    def run_labels(self) -> None:
        subset, results = self._get_or_write_questions("subset", self._sample_subset), {}
        for share, method in itertools.product(LABEL_SHARES, METHODS):
            name = f"labels-{100 * share:.0f}-{method}"
            file = self._get_path(f"questions/{name}.json")
            if not os.path.exists(file):
                output_flags = {"output_dir": self._output, "save_model_name": f"{name}-generator"}
                generator = output_flags | {"num_train_epochs": GENERATOR_EPOCHS} if method == "neural" else {}
                augment(input=subset, label_share=share, method=method, output=file, **generator)
            results[f"{share:.0%}, {method}"] = self._run_ablation(name, file, SMALL_BIDAF)
        _print_comparison("Labels, synthetic questions", results)

    def _sample_subset(self) -> list[PassageQuestion]:
        """Returns a fixed sample of 1.1's articles, and the 15 that have unanswerable questions."""
        titles = random.Random(0).sample(sorted({each.title for each in self._data.answerable}), SUBSET_ARTICLES)
        return [each for each in self._data.answerable if each.title in titles] + self._data.train_from_dev

    def _report_accuracy(
        self, name: str, create_questions: Callable[[], list[PassageQuestion]], settings: dict[str, Any]
    ) -> None:
        """Scores the test questions at three abstention thresholds, which depend only on the held-out questions."""

        def compute_result() -> dict[str, Any]:
            dev = self._get_or_write_questions("held-out", lambda: self._data.held_out)
            run, held_out, test_answers = self._train_and_predict(
                name, self._get_or_write_questions(name, create_questions), dev, settings
            )
            return {
                "best F1": _score_at_threshold(test_answers, run["threshold"]),
                "balanced": _score_at_threshold(test_answers, _find_balanced_threshold(held_out)),
                "never abstaining": _score_at_threshold(test_answers, 0),
            }

        always_abstaining = compute_metrics(self._data.test_questions, [""] * len(self._data.test_questions))
        _print_table(name, self._get_or_compute_result(name, compute_result) | {"always abstaining": always_abstaining})

    def _run_ablation(self, name: str, train_file: str, settings: dict[str, Any]) -> dict[str, Any]:
        """A small reader's best F1 is from always abstaining, so only answerable questions select its checkpoint."""

        def compute_result() -> dict[str, Any]:
            dev = self._get_or_write_questions(
                "held-out-answerable", lambda: [each for each in self._data.held_out if each.answers]
            )
            run, held_out, test_answers = self._train_and_predict(name, train_file, dev, settings)
            return {
                "questions": len(read_squad(train_file)),
                "dev loss": _read_dev_losses(run["model"]),
                "never abstaining": _score_at_threshold(test_answers, 0),
                "abstaining on half": _score_at_threshold(
                    test_answers, statistics.median(each.confidence for each in held_out)
                ),
            }

        return self._get_or_compute_result(name, compute_result)

    def _train_and_predict(
        self, name: str, train_file: str, dev_file: str, settings: dict[str, Any]
    ) -> tuple[dict[str, Any], list[PassageAnswer], list[PassageAnswer]]:
        """Returns the run's metrics, and its answers to the held-out questions and to the test questions."""
        vectors = {"word_vectors": self._data.vectors_file} if settings.get("reader") == "bidaf" else {}
        run = headhunter_tf.train(
            task_name="squad",
            train_file=train_file,
            dev_file=dev_file,
            output_dir=self._output,
            save_model_name=name,
            precision="float32",
            **settings | vectors,
        )
        reader = headhunter_tf.Reader.load(run["model"], precision="float32")
        return run, list(reader.predict(self._data.held_out)), list(reader.predict(self._data.test_questions))

    def _get_or_compute_result(self, name: str, compute_result: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        stored = self._get_path(f"results/{name}.json")
        if not os.path.exists(stored):
            paths.write_json(stored, compute_result())
        return dict(paths.read_json(stored))

    def _get_or_write_questions(self, name: str, create_questions: Callable[[], list[PassageQuestion]]) -> str:
        path = self._get_path(f"questions/{name}.json")
        if not os.path.exists(path):
            write_squad(create_questions(), path)
        return path

    def _get_path(self, name: str) -> str:
        return os.path.join(self._output, name)


def _score_at_threshold(answers: Sequence[PassageAnswer], threshold: float) -> dict[str, Any]:
    thresholded = (dataclasses.replace(answer, abstained=answer.confidence < threshold) for answer in answers)
    return score_answers(thresholded) | {"min_confidence": threshold}


def _find_balanced_threshold(held_out: Sequence[PassageAnswer]) -> float:
    """Returns the threshold that maximizes the lesser margin: over the answerable target, or over always abstaining."""

    def compute_margin(threshold: float) -> float:
        metrics = _score_at_threshold(held_out, threshold)
        always_abstaining = 100 * metrics["NoAns_total"] / metrics["total"]
        return float(min(metrics["HasAns_f1"] - TARGET_ANSWERABLE_F1, metrics["f1"] - always_abstaining))

    return max((step / 100 for step in range(80)), key=compute_margin)


def _print_table(title: str, rows: dict[str, dict[str, Any]]) -> None:
    print(f"\n| {title} | `--min_confidence` | {' | '.join(COLUMNS.values())} |\n{'|---' * (2 + len(COLUMNS))}|")
    for name, metrics in rows.items():
        threshold = f"{metrics['min_confidence']:.2f}" if "min_confidence" in metrics else ""
        print(f"| {name} | {threshold} | {' | '.join(f'{metrics[key]:.1f}' for key in COLUMNS)} |", flush=True)


def _print_comparison(title: str, results: dict[str, dict[str, Any]]) -> None:
    print(f"\n| {title} | Questions | Lowest dev loss | Last | Never abstaining: F1, answerable ", end="")
    print(f"| Abstaining on half: F1 | Answerable | Unanswerable |\n{'|---' * 8}|")
    for name, result in results.items():
        losses, abstaining = [loss for _, loss in result["dev loss"]], result["abstaining on half"]
        scores = [
            result["never abstaining"]["HasAns_f1"],
            *(abstaining[key] for key in ("f1", "HasAns_f1", "NoAns_f1")),
        ]
        cells = [f"{result['questions']:,}", f"{min(losses):.2f}", f"{losses[-1]:.2f}", *(f"{f:.1f}" for f in scores)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _read_dev_losses(run: str) -> list[tuple[int, float]]:
    import tensorflow as tf

    losses = {
        event.step: float(tf.make_ndarray(value.tensor))
        for file in sorted(glob.glob(os.path.join(glob.escape(run), "logs", "dev", "*")))
        for event in tf.compat.v1.train.summary_iterator(file)
        for value in event.summary.value
        if value.tag == "loss"
    }
    return sorted(losses.items())


def _plot_dev_losses(curves: dict[str, list[tuple[int, float]]], path: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="update", ylabel="loss on the held-out answerable questions")
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), label=name)
    axes.legend()
    axes.grid(alpha=0.25)
    figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


def main() -> None:
    parts = ["transformer", "bidaf", "embeddings", "labels"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("output")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    runtime.configure_tensorflow()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("absl").setLevel(logging.INFO)
    study = Study(arguments.data, arguments.output)
    for part in arguments.parts:
        getattr(study, f"run_{part}")()


if __name__ == "__main__":
    with runtime.tune_process():
        main()

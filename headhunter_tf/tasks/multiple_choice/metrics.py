"""Accuracy and calibration of multiple-choice answers."""

import math
from collections import Counter
from collections.abc import Iterable
from statistics import NormalDist
from typing import Any

from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.column_groups import ColumnGroups

CONFIDENCE_BIN_COUNT = 10
MAX_SUMMARY_VALUES = 20
"""`accuracy_by` omits a column with more distinct values."""


def compute_metrics(answers: Iterable[Answer]) -> dict[str, Any]:
    """Returns the metrics that `evaluate` prints. Iterates over `answers` once, in constant memory.

    `count` is the number of labelled questions. `accuracy`, its 95% Wilson `interval` and the expected
    `calibration_error` score their most probable options, abstentions included, and are None if `count` is 0.
    `answered` and `accuracy_answered` exclude abstentions, and are present only if there are any.
    `unlabelled` is present only if some questions have no label.
    `supported` is a fraction and `truncated` a count of all answers, labelled or not; the first is present only if
    the model verifies support, and the second only if it is positive.
    `accuracy_by[column][value]` has a `count` and an `accuracy`, for each extra column that has 2 to
    `MAX_SUMMARY_VALUES` distinct values and at least 2 labelled questions per value on average.
    """
    column_groups = ColumnGroups(MAX_SUMMARY_VALUES)
    totals, bins = _count_outcomes(answers, column_groups)
    count, correct_count, answered_count = totals["count"], totals["correct"], totals["answered"]
    metrics: dict[str, Any] = {"count": count, "accuracy": None, "interval": None, "calibration_error": None}
    if count:
        metrics |= _compute_accuracy(correct_count, count)
        metrics["calibration_error"] = sum(abs(sums["correct"] - sums["confidence"]) for sums in bins) / count
    if answered_count < count:
        metrics["answered"] = answered_count
        metrics["accuracy_answered"] = totals["answered_correct"] / answered_count if answered_count else None
    if totals["unlabelled"]:
        metrics["unlabelled"] = totals["unlabelled"]
    if totals["verified"]:
        metrics["supported"] = totals["supported"] / totals["verified"]
    if totals["truncated"]:
        metrics["truncated"] = totals["truncated"]
    for column, groups in column_groups.list_groups().items():
        if 2 <= len(groups) <= count / 2:
            metrics.setdefault("accuracy_by", {})[column] = {
                group.value: {"count": group.question_count, "accuracy": group.accuracy} for group in groups
            }
    return metrics


def compute_calibration_bins(answers: Iterable[Answer]) -> list[dict[str, Any]]:
    """Returns the `count`, mean `confidence`, `accuracy` and `interval` of each non-empty confidence bin."""
    _, bins = _count_outcomes(answers)
    return [
        {"confidence": sums["confidence"] / sums["count"], **_compute_accuracy(sums["correct"], sums["count"])}
        for sums in bins
        if sums["count"]
    ]


def compute_wilson_interval(correct_count: int, count: int) -> list[float]:
    """Returns the 95% Wilson interval of a proportion. Unlike the normal approximation, it is valid near 0 and 1."""
    z = NormalDist().inv_cdf(0.975)
    centre = correct_count + z * z / 2
    margin = z * math.sqrt(correct_count * (count - correct_count) / count + z * z / 4)
    return [max(0.0, (centre - margin) / (count + z * z)), min(1.0, (centre + margin) / (count + z * z))]


def _count_outcomes(
    answers: Iterable[Answer], column_groups: ColumnGroups | None = None
) -> tuple[Counter[str], list[Counter[str]]]:
    """Returns the sums over all `answers`, and over the labelled answers in each confidence bin.

    Also adds each answer to `column_groups`.
    """
    totals: Counter[str] = Counter()
    bins: list[Counter[str]] = [Counter() for _ in range(CONFIDENCE_BIN_COUNT)]
    for answer in answers:
        totals["verified"] += answer.supported is not None
        totals["supported"] += bool(answer.supported)
        totals["truncated"] += bool(answer.truncated)
        if column_groups:
            column_groups.add_answer(answer)
        if answer.is_correct is None:
            totals["unlabelled"] += 1
            continue
        correct, answered = int(answer.is_correct), int(answer.prediction is not None)
        totals.update(count=1, correct=correct, answered=answered, answered_correct=answered and correct)
        bin_index = min(int(answer.confidence * CONFIDENCE_BIN_COUNT), CONFIDENCE_BIN_COUNT - 1)
        bins[bin_index].update({"count": 1, "correct": correct, "confidence": answer.confidence})
    return totals, bins


def _compute_accuracy(correct_count: int, count: int) -> dict[str, Any]:
    interval = compute_wilson_interval(correct_count, count)
    return {"count": count, "accuracy": correct_count / count, "interval": interval}

from dataclasses import replace

import pytest

from headhunter_tf.tasks.multiple_choice.metrics import (
    MAX_SUMMARY_VALUES,
    compute_calibration_bins,
    compute_metrics,
    compute_wilson_interval,
)
from tests.reports.examples import create_answer


def test_metrics_are_computed_from_a_single_use_iterator():
    answers = [
        create_answer([0.95, 0.05], label=0),
        create_answer([1.0, 0.0], label=0),
        create_answer([0.35, 0.65], label=0),
        create_answer([0.35, 0.65], label=1),
    ]
    assert compute_metrics(iter(answers)) == {
        "count": 4,
        "accuracy": 0.75,
        "interval": pytest.approx([0.3006, 0.9544], abs=1e-4),
        "calibration_error": pytest.approx((0.025 + 0.15) / 2),
    }
    points = [(point["confidence"], point["accuracy"]) for point in compute_calibration_bins(answers)]
    assert points == [pytest.approx((0.65, 0.5)), pytest.approx((0.975, 1.0))]


@pytest.mark.parametrize(
    ("correct_count", "count", "expected"),
    [(81, 263, [0.2553, 0.3662]), (0, 20, [0.0, 0.1611]), (29, 29, [0.8830, 1.0])],
)
def test_wilson_interval_matches_reference_values(correct_count, count, expected):
    assert compute_wilson_interval(correct_count, count) == pytest.approx(expected, abs=1e-4)


def test_abstentions_count_in_accuracy_but_not_in_accuracy_answered():
    metrics = compute_metrics(
        [
            create_answer([0.9, 0.1], label=0),
            create_answer([0.4, 0.6], label=1, abstained=True),
            create_answer([0.4, 0.6], label=0, abstained=True),
        ]
    )
    assert (metrics["accuracy"], metrics["answered"], metrics["accuracy_answered"]) == (2 / 3, 1, 1.0)


def test_accuracy_answered_is_none_if_all_answers_abstain():
    metrics = compute_metrics([create_answer([0.6, 0.4], label=0, abstained=True)])
    assert (metrics["answered"], metrics["accuracy_answered"]) == (0, None)


def test_unlabelled_questions_are_counted_separately():
    metrics = compute_metrics([create_answer([0.9, 0.1]), create_answer([0.9, 0.1], label=1)])
    assert (metrics["count"], metrics["accuracy"], metrics["unlabelled"]) == (1, 0.0, 1)


def test_metrics_are_none_without_labels():
    assert compute_metrics([]) == {"count": 0, "accuracy": None, "interval": None, "calibration_error": None}


def test_supported_and_truncated_include_unlabelled_answers():
    labelled, unlabelled = create_answer([0.9, 0.1], label=0), create_answer([0.9, 0.1])
    answers = [replace(labelled, supported=False, truncated=None)] * 3
    metrics = compute_metrics([*answers, replace(unlabelled, supported=True, truncated=True)])
    assert (metrics["supported"], metrics["truncated"]) == (0.25, 1)
    assert compute_metrics(answers)["supported"] == 0


def test_accuracy_by_column_has_blank_group_and_omits_constant_and_unique_columns():
    rows = [("", 1), ("not", 0), ("not", 1), ("table", 0), ("table", 0), (None, 1), ("table", None)]
    answers = [
        create_answer(
            [0.9, 0.1],
            label=label,
            extra={"split": "dev", "row": str(index)} | ({} if kind is None else {"kind": kind}),
        )
        for index, (kind, label) in enumerate(rows)
    ]
    assert compute_metrics(iter(answers))["accuracy_by"] == {
        "kind": {
            "not": {"count": 2, "accuracy": 0.5},
            "table": {"count": 2, "accuracy": 1.0},
            "": {"count": 2, "accuracy": 0.0},
        }
    }


@pytest.mark.parametrize("value_count", [MAX_SUMMARY_VALUES, MAX_SUMMARY_VALUES + 1, 2 * MAX_SUMMARY_VALUES])
def test_accuracy_by_column_is_limited_to_max_summary_values(value_count):
    answers = [create_answer([0.9, 0.1], label=0, extra={"topic": str(index)}) for index in range(value_count)]
    groups = compute_metrics(answers * 3).get("accuracy_by", {}).get("topic", {})
    expected = [3] * value_count if value_count == MAX_SUMMARY_VALUES else []
    assert [group["count"] for group in groups.values()] == expected

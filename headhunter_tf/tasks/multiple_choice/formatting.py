"""Formats multiple-choice answers for CSV, CommonsenseQA submissions, the HTML report and the terminal."""

import csv
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from headhunter_tf.data.question import Fact
from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.reports.page import round_for_report
from headhunter_tf.reports.tables import escape_csv_cell, format_boolean_cell
from headhunter_tf.tasks.multiple_choice.answer import Answer
from headhunter_tf.tasks.multiple_choice.column_groups import ColumnGroups, Group
from headhunter_tf.tasks.multiple_choice.metrics import (
    compute_calibration_bins,
    compute_metrics,
    compute_wilson_interval,
)
from headhunter_tf.tasks.multiple_choice.support import get_supporting_evidence, is_closed_book

if TYPE_CHECKING:
    from rich.console import Console

_CLOSED_BOOK_WARNING = (
    "Without --corpus, the answer to a question that has no context is a guess without evidence. "
    "Give your documents as --corpus, or a trained run as --model."
)


class MultipleChoiceFormatter(AnswerFormatter[Answer]):
    default_format = "jsonl"
    submission_file_name = "test_predictions.csv"
    # The header is written before the first answer, so the columns cannot depend on the number of options.
    csv_columns = (
        "id",
        "question",
        "prediction",
        "prediction_text",
        "confidence",
        "answer",
        "correct",
        "probabilities",
        "top_fact",
        "top_fact_source",
        "supported",
        "truncated",
        "evidence",
        "evidence_source",
    )

    def format_csv_row(self, answer: Answer) -> dict[str, str]:
        question, prediction = answer.question, answer.prediction
        row = {"id": question.id, "question": question.text, "confidence": f"{answer.confidence:.4f}"}
        row["probabilities"] = " ".join(
            f"{question.get_label(index)}={probability:.4f}" for index, probability in enumerate(answer.probabilities)
        )
        if question.answer is not None:
            row["answer"] = question.get_label(question.answer)
        if prediction is not None:
            row |= {"prediction": question.get_label(prediction), "prediction_text": question.options[prediction].text}
            row["correct"] = format_boolean_cell(answer.is_correct)
            if facts := [fact for fact, _, _ in answer.rank_facts(prediction)]:
                row |= {"top_fact": facts[0].text, "top_fact_source": facts[0].source}
        row |= {"supported": format_boolean_cell(answer.supported), "truncated": format_boolean_cell(answer.truncated)}
        if evidence := get_supporting_evidence(answer):
            row |= {"evidence": evidence.sentence, "evidence_source": evidence.source}
        return row

    def write_submission(self, answers: Iterable[Answer], stream: TextIO) -> None:
        # A submission must answer every question, so an abstention is written as its most probable option.
        rows = ((answer.question.id, answer.question.get_label(answer.best_option_index)) for answer in answers)
        csv.writer(stream, lineterminator="\n").writerows(map(escape_csv_cell, row) for row in rows)

    def build_report_data(self, answers: Sequence[Answer]) -> dict[str, Any]:
        # Many options retrieve the same fact, so each fact is stored once and referenced by index.
        fact_indices: dict[Fact, int] = {}
        return {
            "view": "options",
            "metrics": compute_metrics(answers),
            "calibration": compute_calibration_bins(answers),
            "columns": _build_column_data(answers),
            "questions": [_build_question_data(answer, fact_indices) for answer in answers],
            "facts": [(fact.text, fact.source) for fact in fact_indices],
        }

    def get_warning(self, answer: Answer) -> str | None:
        return _CLOSED_BOOK_WARNING if is_closed_book(answer) else None

    def print_answer(self, answer: Answer, console: "Console | None" = None) -> None:
        from headhunter_tf.reports.terminal import TerminalWriter
        from headhunter_tf.tasks.multiple_choice import printing

        printing.print_answer(answer, TerminalWriter(console))


def _build_column_data(answers: Sequence[Answer]) -> list[tuple[str, list[Any]]]:
    """Returns each extra column's name, and its groups as (value, count, accuracy, interval start, interval end)."""
    column_groups = ColumnGroups()
    for answer in answers:
        column_groups.add_answer(answer)

    def build_group_data(group: Group) -> tuple[Any, ...]:
        interval = compute_wilson_interval(group.correct_count, group.question_count)
        return group.value, group.question_count, *map(round_for_report, [group.accuracy, *interval])

    return [(column, [*map(build_group_data, groups)]) for column, groups in column_groups.list_groups().items()]


def _build_question_data(answer: Answer, fact_indices: dict[Fact, int]) -> dict[str, Any]:
    """Returns the report's record of `answer`, and adds its new facts to `fact_indices`."""
    question, options = answer.question, []
    for index, option in enumerate(question.options):
        facts = [
            (fact_indices.setdefault(fact, len(fact_indices)), round_for_report(weight), round_for_report(effect))
            for fact, weight, effect in answer.rank_facts(index)
        ]
        probability = round_for_report(answer.probabilities[index])
        options.append({"text": option.text, "probability": probability, "facts": facts})
    evidence_data = None
    if evidence := get_supporting_evidence(answer):
        fact_index = fact_indices.setdefault(Fact(evidence.text, evidence.source), len(fact_indices))
        evidence_data = (fact_index, evidence.start, evidence.end)
    return {
        "id": question.id,
        "text": question.text,
        "context": question.context,
        "labelIndex": question.answer,
        "bestIndex": answer.best_option_index,
        "correct": answer.is_correct,
        "confidence": round_for_report(answer.confidence),
        "abstained": answer.prediction is None,
        "truncated": answer.truncated,
        "supported": answer.supported,
        "closedBook": is_closed_book(answer),
        "evidence": evidence_data,
        "extra": question.extra,
        "options": options,
    }

"""Formats answers of several tasks, each with its own task's formatter."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.tasks.registry import TASKS, Task, get_task_for_answer

if TYPE_CHECKING:
    from rich.console import Console


def get_formatter(tasks: Iterable[Task]) -> AnswerFormatter:
    """Returns the formatter of answers whose tasks are `tasks`."""
    first_task, *other_tasks = set(tasks) or TASKS[:1]
    return MixedFormatter() if other_tasks else first_task.formatter


class MixedFormatter(AnswerFormatter[Any]):
    default_format = "jsonl"
    submission_file_name = ""
    csv_columns = tuple(dict.fromkeys(column for task in TASKS for column in task.formatter.csv_columns))

    def format_csv_row(self, answer: Any) -> dict[str, str]:
        return get_task_for_answer(answer).formatter.format_csv_row(answer)

    def write_submission(self, answers: Iterable[Any], stream: TextIO) -> None:
        cause = "--format=submission holds questions with options or questions without them, not both"
        raise HeadhunterError(cause, hint="Use --format=jsonl or --format=csv.")

    def build_report_data(self, answers: Sequence[Any]) -> dict[str, Any]:
        """Returns the union of the tasks' data, with the questions in order and each naming its `view`."""
        tasks = list(map(get_task_for_answer, answers))
        data: dict[str, Any] = {}
        metrics: dict[str, Any] = {}
        questions: list[Any] = [None] * len(answers)
        for task in TASKS:
            indices = [index for index, each in enumerate(tasks) if each is task]
            task_data = task.formatter.build_report_data([answers[index] for index in indices])
            for index, question in zip(indices, task_data["questions"], strict=True):
                questions[index] = question | {"view": task_data["view"]}
            data |= task_data
            metrics |= task_data["metrics"]
        # The page shows these three for all questions together.
        if verified := [question["supported"] for question in questions if question["supported"] is not None]:
            metrics["supported"] = sum(verified) / len(verified)
        metrics["truncated"] = sum(bool(answer.truncated) for answer in answers)
        metrics["accuracy_answered"] = None
        return data | {"view": "mixed", "metrics": metrics, "questions": questions}

    def get_warning(self, answer: Any) -> str | None:
        return get_task_for_answer(answer).formatter.get_warning(answer)

    def print_answer(self, answer: Any, console: "Console | None" = None) -> None:
        get_task_for_answer(answer).formatter.print_answer(answer, console)

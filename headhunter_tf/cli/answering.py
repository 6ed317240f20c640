"""Shared by the commands that answer a file of questions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from absl import logging
from tqdm import tqdm

from headhunter_tf import api
from headhunter_tf.config.answering import AnswerSettings
from headhunter_tf.config.base import define_setting
from headhunter_tf.config.common import ColumnSettings
from headhunter_tf.data.column_mapping import format_names
from headhunter_tf.data.readers import read_column_names
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.tasks.mixed_formatting import get_formatter
from headhunter_tf.tasks.registry import get_task_for_answer, get_task_for_question
from headhunter_tf.tasks.router import Headhunter


@dataclass(frozen=True, kw_only=True)
class InputFlags(ColumnSettings):
    """Questions."""

    input: str = define_setting(..., "A file of questions, with or without options.")


@dataclass(frozen=True, kw_only=True)
class FileFlags(AnswerSettings, InputFlags):
    """Report."""

    report: str | None = define_setting(None, "Also write an HTML page of every answer with its evidence.")


def load_model(settings: AnswerSettings) -> Headhunter:
    return Headhunter(settings.select_group(AnswerSettings))


def log_warning(answer: Any) -> bool:
    """Logs the task's warning about `answer`, and returns whether there is one."""
    if warning := get_task_for_answer(answer).formatter.get_warning(answer):
        logging.warning(warning)
    return bool(warning)


def check_has_labels(questions: Iterable[Any], path: str, columns: Sequence[str]) -> None:
    """Raises if none of `questions`, which come from `path`, has an answer to score against."""
    if not any(question.is_labelled for question in questions):
        names = format_names(read_column_names(path, columns))
        cause = f"no question has an answer to evaluate against; the columns are {names}"
        hint = "Name the column of answers with --column=answer=NAME, or use predict for unlabelled questions."
        raise HeadhunterError(cause, file=path, hint=hint)


def evaluate_file(
    model: Headhunter, path: str, columns: Sequence[str], report_path: str | None = None
) -> dict[str, Any]:
    check_has_labels(model.read_questions(path, columns), path, columns)
    answers, _ = answer_file(model, path, columns, report_path)
    return model.compute_metrics(answers)


def answer_file(
    model: Headhunter, path: str, columns: Sequence[str], report_path: str | None = None
) -> tuple[Iterator[Any], AnswerFormatter]:
    """Validates the whole file first, so that an invalid line is reported before any output and any model loading."""
    counts = Counter(map(get_task_for_question, model.read_questions(path, columns)))
    model.check_model_is_used(counts)

    def generate_answers() -> Iterator[Any]:
        report_answers, has_warned = [], False
        answers = model.predict(path, columns)
        for answer in tqdm(answers, "Answering", counts.total(), False, unit=" questions", disable=None):
            has_warned = has_warned or log_warning(answer)
            if report_path:
                report_answers.append(answer)
            yield answer
        if report_path:
            api.write_report(report_answers, report_path)

    return generate_answers(), get_formatter(counts)

"""Parses one JSON object or table row into a question."""

import dataclasses
from collections.abc import Callable
from typing import Any

from headhunter_tf.data.answer_keys import AnswerFormat, AnswerKey, create_multiple_answers_error
from headhunter_tf.data.cells import SCALAR_TYPES, is_blank, parse_text
from headhunter_tf.data.column_mapping import normalize_name
from headhunter_tf.data.columns import Columns
from headhunter_tf.data.options import (
    OptionList,
    check_letter_references,
    parse_labels,
    parse_options,
    remove_letter_prefixes,
)
from headhunter_tf.data.question import Question
from headhunter_tf.errors import HeadhunterError

Record = dict[str, Any]


def parse_record(
    record: Record, columns: Columns, file_has_letter_prefixes: Callable[[], bool]
) -> tuple[Question, AnswerKey | None]:
    """Returns the question, and its answer if that is still to be resolved. Errors have no file or line."""
    layout = columns.layout
    text, question_id, context, concept = (
        parse_text(get_field(record, columns, field), f"the {field}")
        for field in ("question", "id", "context", "concept")
    )
    text = layout.question_values.get(text.casefold(), layout.decode_text(text, record) if layout.decode_text else text)
    question_type = parse_text(get_field(record, columns, "question_type"), "the question's type")
    if normalize_name(question_type) in layout.unsupported_types:
        raise HeadhunterError(f"a question of type {question_type!r} has no options", hint="Remove the question.")

    option_list = parse_options(record, columns, text)
    key = _parse_answer(record, columns, option_list) if option_list.answer_index is None else None
    if not _has_option_objects(record, columns) and remove_letter_prefixes(option_list, allow_initials=True):
        bare_list = remove_letter_prefixes(option_list, allow_initials=file_has_letter_prefixes())
        option_list = bare_list or option_list
        if key and key.value not in key.option_texts:
            is_letter = bare_list and key.answer_format == "auto" and not key.needs_number_format
            answer_format = "label" if is_letter else key.answer_format
            key = dataclasses.replace(key, option_texts=option_list.texts, answer_format=answer_format)
    if isinstance(record.get("option_labels"), list):  # written by `Question.to_json`
        labels = parse_labels(record["option_labels"], len(option_list.options))
        option_list = dataclasses.replace(option_list, labels=labels)
    check_letter_references(option_list)

    extra = _parse_extra(record, columns.used_names | {key.column} if key else columns.used_names)
    answer, labels = option_list.answer_index, option_list.output_labels
    return Question(text, option_list.options, question_id, answer, context, concept, labels, extra), key


def get_field(record: Record, columns: Columns, field: str) -> Any:
    return record[columns.fields[field]] if field in columns.fields else None


def _has_option_objects(record: Record, columns: Columns) -> bool:
    """Whether the options are unlabelled objects, as `Question.to_json` writes them."""
    entries = get_field(record, columns, "options")
    return isinstance(entries, list) and all(isinstance(entry, dict) and "label" not in entry for entry in entries)


def _parse_answer(record: Record, columns: Columns, option_list: OptionList) -> AnswerKey | None:
    # AGIEval has a null or empty `answer` beside `label`.
    is_null = "options" in columns.fields and is_blank(get_field(record, columns, "answer"))
    field = "answer" if "answer" in columns.fields and not is_null else "tentative_answer"
    value, texts = get_field(record, columns, field), option_list.texts
    if isinstance(value, list) and all(isinstance(element, SCALAR_TYPES) for element in value):
        if len(value) > 1 and field == "answer":
            raise create_multiple_answers_error(value)
        value = value[0] if len(value) == 1 else ",".join(map(str, value))
    if field != "answer" and not isinstance(value, SCALAR_TYPES):
        return None
    answer = parse_text(value, "the answer")
    is_unlabelled = not answer or (answer == "-1" and answer not in texts)  # Hugging Face writes -1
    if is_unlabelled and not columns.layout.requires_answer:
        return None
    answer = columns.layout.answer_values.get(answer.casefold(), answer)
    if columns.layout.fixed_options and answer.casefold() not in texts:
        cause = f"found no options, and the answer {answer[:80]!r} is not true or false"
        raise HeadhunterError(cause, hint="Give each option a column: A, B, C...")

    answer_format, default_index_base = _detect_answer_format(record, columns, value)
    if answer not in texts and len(column_key := normalize_name(answer)) > len("option"):  # such as option_2
        for position, name in columns.options.items():
            if normalize_name(name) == column_key:
                answer, answer_format = str(position), "zero_based"
    labels = tuple(map(str.casefold, option_list.labels))
    column, is_column_inferred = columns.fields[field], field != "answer"
    return AnswerKey(
        answer, column, answer_format, texts, option_list.positions, labels, default_index_base, is_column_inferred
    )


def _detect_answer_format(record: Record, columns: Columns, value: Any) -> tuple[AnswerFormat, int | None]:
    """Returns the format of the answer `value`, and the base to assume if both fit the file."""
    if columns.answer_format != "auto":
        return columns.answer_format, columns.layout.default_index_base
    if columns.layout.prefers_letter and isinstance(value, str) and value.isalpha():
        return "label", None
    if columns.is_zero_based:
        return "zero_based" if normalize_name(columns.fields.get("answer", "")) == "label" else "auto", 0
    if "options" not in columns.fields:
        return "auto", None
    default_index_base = 0 if normalize_name(columns.fields["options"]) in ("choices", "endings") else None
    entries = get_field(record, columns, "options")
    if type(value) is not int:  # In a table, where the list is text too, every value is.
        return "auto", default_index_base if isinstance(entries, str) else None
    if _has_option_objects(record, columns):
        return "zero_based", None
    # An integer beside a list is a position, unless the list has that integer. MMLU's `choices` count from 0.
    return "auto" if isinstance(entries, list) and value in entries else "position", default_index_base


def _parse_extra(record: Record, used_names: frozenset[str]) -> tuple[tuple[str, str], ...]:
    cells = {name: value for name, value in record.items() if name not in used_names}
    if isinstance(stored_extra := record.get("extra"), dict):  # written by `Question.to_json`
        cells = stored_extra | cells
    return tuple(
        (_replace_surrogates(name.strip()), _replace_surrogates(parse_text(value, name)))
        for name, value in cells.items()
        if name.strip() and isinstance(value, SCALAR_TYPES) and not is_blank(value)
    )


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()

"""Parses one JSON object or table row into an open question: one without options."""

from typing import Any

from headhunter_tf.data.cells import is_blank, parse_list_literal, parse_text
from headhunter_tf.data.columns import Columns
from headhunter_tf.data.passages import PassageQuestion, Span
from headhunter_tf.data.question import format_option_letter
from headhunter_tf.data.records import Record, get_field
from headhunter_tf.errors import HeadhunterError


def has_blank_options(record: Record, columns: Columns) -> bool:
    """Whether `record` has columns for options, but no text in them."""
    list_names = [columns.fields[field] for field in ("options", "scored_options") if field in columns.fields]
    cells = [record[name] for name in (*list_names, *columns.options.values(), *columns.distractors)]
    return bool(cells) and all(is_blank(cell) or cell in ([], "[]") for cell in cells)


def has_answer_offsets(record: Record) -> bool:
    """Whether `record` is one of SQuAD's questions, whose answers are spans of its `context`."""

    def is_span(value: Any) -> bool:
        return isinstance(value, dict) and "answer_start" in value

    is_unanswerable = "is_impossible" in record or record.get("answers") == []
    has_span = any(any(map(is_span, cell)) if isinstance(cell, list) else is_span(cell) for cell in record.values())
    return has_span or (is_unanswerable and "context" in record)


def parse_open_record(record: Record, columns: Columns) -> PassageQuestion:
    """An answer is a text, or a list of equally correct texts that is empty if the question is unanswerable."""
    text, context, question_id = (
        parse_text(get_field(record, columns, field), f"the {field}") for field in ("question", "context", "id")
    )
    value = parse_list_literal(get_field(record, columns, "answer"))
    if is_blank(value):
        return PassageQuestion(text, context, None, question_id)
    values = [] if value == "[]" else value if isinstance(value, list) else [value]
    texts = [parse_text(each, "the answer") for each in values]
    if len(texts) == 1 and texts[0] in map(format_option_letter, columns.options):
        raise HeadhunterError(f"the answer {texts[0]!r} names an option, but the question's options are empty")
    return PassageQuestion(text, context, tuple(Span(each, context.find(each)) for each in texts), question_id)

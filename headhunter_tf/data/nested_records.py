"""Flattens JSON objects that nest a question or contain several."""

from collections.abc import Iterator
from typing import Any

from headhunter_tf.data.column_mapping import ColumnMapping, normalize_name
from headhunter_tf.data.columns import Columns, match_layout
from headhunter_tf.data.layouts import GENERIC_LAYOUT
from headhunter_tf.data.records import Record
from headhunter_tf.errors import HeadhunterError

_LIST_KEYS = ("results", "questions", "data", "items", "examples")


def flatten_record(value: Any, mapping: ColumnMapping) -> Iterator[tuple[str, Record]]:
    """Yields (JSON path within `value`, flat record) for each question. The path is "" for `value` itself."""
    record = _merge_nested_question(value)
    columns = match_layout(tuple(record), mapping)
    if columns and columns.layout.has_parallel_lists:
        yield from _split_parallel_lists(record, columns)
        return
    if not (columns and columns.has_options) and is_squad(record):
        raise HeadhunterError("the file contains SQuAD questions", hint="Train on it with --task_name=squad.")
    list_key = None if columns else next((key for key in _LIST_KEYS if _is_object_list(record.get(key))), None)
    if not list_key:
        yield "", record
        return
    context = {name: cell for name, cell in record.items() if normalize_name(name) in GENERIC_LAYOUT.context}
    for index, element in enumerate(record[list_key]):
        yield f"{list_key}[{index}]", context | _merge_nested_question(element)


def _merge_nested_question(value: Any) -> Record:
    if not isinstance(value, dict):
        raise HeadhunterError("expected a JSON object that contains a question")
    if isinstance(nested_fields := value.get("question"), dict):  # CommonsenseQA, OpenBookQA and ARC
        return {name: cell for name, cell in value.items() if name != "question"} | nested_fields
    return value


def _is_object_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(element, dict) for element in value)


def is_squad(record: Record) -> bool:
    if not _is_object_list(articles := record.get("data", "")):
        return {"context", "question", "answers"} <= record.keys() and isinstance(record["answers"], dict)
    return any("paragraphs" in article for article in articles) or (not articles and "version" in record)


def _split_parallel_lists(record: Record, columns: Columns) -> Iterator[tuple[str, Record]]:
    names = [columns.fields[field] for field in ("question", "options", "answer") if field in columns.fields]
    if not all(isinstance(record[name], list) and len(record[name]) == len(record[names[0]]) for name in names):
        raise HeadhunterError(f"{', '.join(map(repr, names))} must be lists of equal length")
    for index in range(len(record[names[0]])):
        element = record | {name: record[name][index] for name in names}
        if (id_name := columns.fields.get("id")) and record[id_name] is not None:
            element[id_name] = f"{record[id_name]}-{index + 1}"
        yield f"{names[0]}[{index}]", element

"""Questions about a passage, and the SQuAD JSON format."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from headhunter_tf import limits
from headhunter_tf.data.binary_tables import read_parquet
from headhunter_tf.data.checks import locate_errors, validate_text
from headhunter_tf.data.column_mapping import (
    ColumnMapping,
    ColumnSpec,
    find_mapped_name,
    format_names,
    parse_column_mapping,
)
from headhunter_tf.data.json_records import NON_WHITESPACE
from headhunter_tf.data.text import get_extension, read_blocks
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

UNKNOWN_OFFSET = -1
"""The `start` of an open question's answer, whose passage is not known."""

_SCHEMA = 'SQuAD\'s JSON is {"data": [{"title", "paragraphs": [{"context", "qas": [{"id", "question", "answers"}]}]}]}.'
_ROW_KEY_BY_FIELD = {"question": "question", "context": "context", "id": "id", "answer": "answers"}
_MAX_OFFSET_ERROR = 5  # characters; annotation tools miscount leading spaces, line endings and emoji
_JSON_TYPE_NAMES = {list: "a list", str: "a string", int: "an integer", bool: "true or false"}


@dataclass(frozen=True, slots=True)
class Span:
    """A substring of a passage, at the 0-based character offset `start`."""

    text: str
    start: int = UNKNOWN_OFFSET

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class PassageQuestion:
    text: str
    passage: str = ""  # empty for an open question, which is answered from a corpus
    answers: tuple[Span, ...] | None = None  # each is correct; empty if unanswerable; None if unlabelled
    id: str = ""
    title: str = ""  # of the article that contains the passage

    @property
    def is_labelled(self) -> bool:
        return self.answers is not None


def validate_passage_question(question: PassageQuestion, *, allow_open: bool = False) -> PassageQuestion:
    """Returns `question` unchanged, or raises `HeadhunterError` for its first invalid field.

    With `allow_open`, the passage may be empty and an answer's offset unknown.
    """
    prefix = f"question {question.id!r:.80}: " if question.id else ""
    validate_text(f"{prefix}the question", question.text, limits.MAX_QUESTION_CHARS, allow_empty=False)
    validate_text(f"{prefix}the passage", question.passage, limits.MAX_PASSAGE_CHARS, allow_empty=allow_open)
    for answer in question.answers or ():
        if not answer.text.strip():
            raise HeadhunterError(f"{prefix}an answer is empty; use an empty list for an unanswerable question")
        if allow_open and answer.start == UNKNOWN_OFFSET:
            continue
        if answer.start < 0 or question.passage[answer.start : answer.end] != answer.text:
            offset = question.passage.find(answer.text)
            detail = "it does not occur in the passage" if offset < 0 else f"it first occurs at {offset}"
            raise HeadhunterError(f"{prefix}the answer {answer.text!r:.80} is not at offset {answer.start}: {detail}")
    return question


def remove_passage(question: PassageQuestion) -> PassageQuestion:
    """Returns the open question with the same text and answer texts."""
    answers = question.answers and tuple(Span(answer.text) for answer in question.answers)
    return replace(question, passage="", answers=answers)


def read_json(path: str) -> Any:
    """Returns the single JSON value in a file, which may be gzipped."""
    values = _read_json_values(path)
    if len(values) != 1:
        raise HeadhunterError(f"not a single JSON value: the file has {len(values):,}", file=path)
    return values[0]


def _read_json_values(path: str) -> list[Any]:
    blocks, char_count = [], 0
    for block in read_blocks(path):
        blocks.append(block)
        if (char_count := char_count + len(block)) > limits.MAX_PASSAGE_FILE_CHARS:
            raise HeadhunterError(f"the file is longer than {limits.MAX_PASSAGE_FILE_CHARS:,} characters", file=path)
    text, decoder, values, offset = "".join(blocks), json.JSONDecoder(), [], 0
    try:
        while match := NON_WHITESPACE.search(text, offset):
            value, offset = decoder.raw_decode(text, match.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise HeadhunterError(f"not valid JSON: {error.msg}", file=path, line=error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise HeadhunterError(f"not valid JSON: {error}", file=path) from error
    return values


def read_squad(path: str, columns: ColumnSpec | None = None) -> list[PassageQuestion]:
    """Returns the validated questions of a SQuAD 1.1 or 2.0 file, or of its Hugging Face rows, in order.

    A question without an id gets `row-1`, `row-2` and so on. One without `answers` is unlabelled.
    `columns` assigns the keys of a row to the fields question, context, id and answer.
    """
    questions, _ = read_paragraphs(path, columns)
    if not questions:
        raise HeadhunterError("the file contains no questions", file=path)
    return questions


def read_paragraphs(
    path: str, columns: ColumnSpec | None = None
) -> tuple[list[PassageQuestion], list[tuple[str, str]]]:
    """Returns the questions of a SQuAD file, possibly none, and (title, passage) for each of its paragraphs."""
    questions_by_id: dict[str, PassageQuestion] = {}
    passages = []
    with locate_errors(path):
        for title, passage, entries in _iter_paragraphs(path, parse_column_mapping(columns)):
            passages.append((title, passage))
            for entry, entry_path in entries:
                question = _parse_question(entry, entry_path, passage, title, f"row-{len(questions_by_id) + 1}")
                if question.id in questions_by_id:
                    hint = "Give each question a unique id, or omit the ids."
                    raise HeadhunterError(f"duplicate id {question.id!r:.80}", hint=hint)
                questions_by_id[question.id] = question
    return list(questions_by_id.values()), passages


def _iter_paragraphs(path: str, mapping: ColumnMapping) -> Iterator[tuple[str, str, Iterable[tuple[Any, str]]]]:
    """Yields (title, passage, question objects with their JSON paths)."""
    values = [row for _, row in read_parquet(path)] if get_extension(path) == ".parquet" else _read_json_values(path)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    is_document = len(values) == 1 and isinstance(values[0], dict) and "data" in values[0]
    elements = list(_iter_elements(values[0], "data", "")) if is_document else _number_rows(values)
    if not any(isinstance(element, dict) and "paragraphs" in element for element, _ in elements):
        rows = [(_convert_row(row, row_path, mapping), row_path) for row, row_path in elements]
        for (title, passage), entries in itertools.groupby(rows, lambda entry: _get_title_and_passage(*entry)):
            yield title, passage, list(entries)
        return
    if mapping:
        raise HeadhunterError("--column applies to a file with one question per row, not to SQuAD's nested JSON")
    for article, article_path in elements:
        title = _get_field(article, "title", str, article_path, default="")
        for paragraph, paragraph_path in _iter_elements(article, "paragraphs", article_path):
            passage = _get_field(paragraph, "context", str, paragraph_path)
            yield title, passage, _iter_elements(paragraph, "qas", paragraph_path, default=[])


def _number_rows(rows: list[Any]) -> list[tuple[Any, str]]:
    return [(row, f"row {number}") for number, row in enumerate(rows, 1)]


def _get_title_and_passage(row: Any, json_path: str) -> tuple[str, str]:
    return _get_field(row, "title", str, json_path, default=""), _get_field(row, "context", str, json_path)


def _convert_row(row: Any, json_path: str, mapping: ColumnMapping) -> Any:
    """Applies `mapping`, and transposes Hugging Face's `answers`, an object of lists, to a list of objects."""
    if not isinstance(row, dict):
        raise HeadhunterError(f"{json_path} is not a JSON object", hint=_SCHEMA)
    entry = dict(row)
    for field, name in mapping:
        if field not in _ROW_KEY_BY_FIELD:
            raise HeadhunterError(f"for extractive questions, --column has the fields {', '.join(_ROW_KEY_BY_FIELD)}")
        if not (key := find_mapped_name(name, list(row))):
            raise HeadhunterError(f"--column names {name!r}, but {json_path} has {format_names(row)}")
        entry[_ROW_KEY_BY_FIELD[field]] = row[key]
    if isinstance(answers := entry.get("answers"), dict):
        texts, starts = (_get_field(answers, key, list, f"{json_path}.answers") for key in ("text", "answer_start"))
        if len(texts) != len(starts):
            raise HeadhunterError(f"{json_path}.answers has {len(texts)} texts but {len(starts)} offsets")
        entry["answers"] = [{"text": text, "answer_start": start} for text, start in zip(texts, starts, strict=True)]
    return entry


def _align_span(span: Span, passage: str) -> Span:
    """Corrects a wrong offset if the text occurs only once nearby, or only once in `passage`."""
    if passage.startswith(span.text, span.start):
        return span
    for start, end in ((max(span.start - _MAX_OFFSET_ERROR, 0), span.end + _MAX_OFFSET_ERROR), (0, len(passage))):
        if 0 <= (offset := passage.find(span.text, start, end)) == passage.rfind(span.text, start, end):
            return Span(span.text, offset)
    return span


def _parse_question(entry: Any, json_path: str, passage: str, title: str, default_id: str) -> PassageQuestion:
    text = _get_field(entry, "question", str, json_path)
    spans = tuple(
        Span(_get_field(answer, "text", str, answer_path), _get_field(answer, "answer_start", int, answer_path))
        for answer, answer_path in _iter_elements(entry, "answers", json_path, default=[])
    )
    has_answer_list = entry.get("answers") is not None
    is_impossible = _get_field(entry, "is_impossible", bool, json_path, default=None)
    if has_answer_list and is_impossible == bool(spans):
        raise HeadhunterError(f"{json_path} has {len(spans)} answers, but is_impossible is {json.dumps(is_impossible)}")
    # Annotation tools write integer ids.
    question_id = str(entry["id"]) if type(entry.get("id")) is int else _get_field(entry, "id", str, json_path, "")
    spans = tuple(_align_span(span, passage) for span in spans)
    answers = spans if is_impossible or has_answer_list else None
    return validate_passage_question(PassageQuestion(text, passage, answers, question_id or default_id, title))


def _iter_elements(parent: Any, key: str, json_path: str, default: Any = ...) -> Iterator[tuple[Any, str]]:
    """Yields each element of the list `parent[key]` with its JSON path. `json_path` is "" for the root object."""
    for index, element in enumerate(_get_field(parent, key, list, json_path or "the file", default)):
        yield element, f"{json_path}.{key}[{index}]".removeprefix(".")


def _get_field(parent: Any, key: str, expected_type: type, json_path: str, default: Any = ...) -> Any:
    """Returns the type-checked `parent[key]`. The field is required unless `default` is given."""
    if not isinstance(parent, dict):
        raise HeadhunterError(f"{json_path} is not a JSON object", hint=_SCHEMA)
    if (value := parent.get(key)) is None:
        if default is ...:
            raise HeadhunterError(f'{json_path} has no "{key}"', hint=_SCHEMA)
        return default
    if expected_type is int and re.fullmatch(r"\d{1,9}(\.0)?", str(value)):
        return int(float(value))  # Spreadsheet exports turn integers into floats or strings.
    if type(value) is not expected_type:
        raise HeadhunterError(f'"{key}" in {json_path} must be {_JSON_TYPE_NAMES[expected_type]}, not {value!r:.80}')
    return value


def to_squad(questions: Iterable[PassageQuestion]) -> dict[str, Any]:
    """Returns SQuAD 2.0 JSON. Consecutive questions are grouped into articles by title and paragraphs by passage."""
    articles = []
    for title, article_questions in itertools.groupby(questions, lambda question: question.title):
        groups = itertools.groupby(article_questions, lambda question: question.passage)
        paragraphs = [{"context": passage, "qas": list(map(_serialize_question, group))} for passage, group in groups]
        articles.append({"title": title, "paragraphs": paragraphs})
    return {"version": "v2.0", "data": articles}


def _serialize_question(question: PassageQuestion) -> dict[str, Any]:
    entry = {"id": question.id, "question": question.text}
    if question.answers is None:
        return entry
    answers = [{"text": answer.text, "answer_start": answer.start} for answer in question.answers]
    return {**entry, "answers": answers, "is_impossible": not answers}


def write_squad(questions: Iterable[PassageQuestion], path: str) -> None:
    """Writes a SQuAD 2.0 file that `read_squad` reads back in the same order; gzipped if `path` ends in `.gz`."""
    paths.write_bytes(path, json.dumps(to_squad(questions)).encode() + b"\n")

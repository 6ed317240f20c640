"""Reads multiple-choice and open questions from every supported file format."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from headhunter_tf.data.aiken import has_answer_line, is_aiken, read_aiken_records
from headhunter_tf.data.answer_keys import AnswerFormat, AnswerKey, infer_number_format
from headhunter_tf.data.binary_tables import read_parquet, read_workbook
from headhunter_tf.data.cells import is_blank
from headhunter_tf.data.checks import locate_errors, validate_question
from headhunter_tf.data.column_mapping import (
    ColumnMapping,
    ColumnSpec,
    find_mapped_name,
    format_names,
    normalize_name,
    parse_column_mapping,
)
from headhunter_tf.data.columns import Columns, create_missing_column_error, find_columns, match_layout
from headhunter_tf.data.gift import is_gift, read_gift_records
from headhunter_tf.data.json_records import read_json_records
from headhunter_tf.data.nested_records import flatten_record, is_squad
from headhunter_tf.data.open_records import has_answer_offsets, has_blank_options, parse_open_record
from headhunter_tf.data.options import parse_options, remove_letter_prefixes
from headhunter_tf.data.passages import PassageQuestion, read_squad, remove_passage, validate_passage_question
from headhunter_tf.data.question import Question
from headhunter_tf.data.question_tables import find_delimited_header, read_delimited_records
from headhunter_tf.data.records import Record, get_field, parse_record
from headhunter_tf.data.tables import MAX_HEADER_ROW
from headhunter_tf.data.text import get_extension, read_blocks, read_lines
from headhunter_tf.data.xml_records import read_xml_records
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths
from headhunter_tf.storage.output_checks import get_label_path

_TENTATIVE_SAMPLE_SIZE = 100
_JSON_START = re.compile(r'\s*+(?:\{\s*+["}]|\[\s*+[][{])')  # A quiz in text can start with a bracket too.
_SQUAD_KEY = re.compile(r'"qas"\s*+:\s*+\[')


class _Location(NamedTuple):
    path: str
    line: int
    json_path: str  # of the question within the JSON value at `line`; empty if it is that value


def read_questions(path: str, columns: ColumnSpec | None = None) -> Iterator[Question]:
    """Yields the validated questions of a file, in order. Only their ids are kept in memory.

    `columns` assigns column names to fields, as in `{"question": "Frage", "options": ["Eins", "Zwei"]}`.
    An error is raised when iteration reaches it. The Nth question gets the id `row-N` if it has none, so that title
    rows, empty rows and the file format do not affect ids.
    """
    return cast(Iterator[Question], _QuestionFile(path, parse_column_mapping(columns)).iter_questions())


def read_mixed_questions(
    path: str, columns: ColumnSpec | None = None, *, keep_paragraphs: bool = True
) -> Iterator[Question | PassageQuestion]:
    """Like `read_questions`, but also yields a `PassageQuestion` for each question without options, as in SQuAD.

    Without `keep_paragraphs`, the questions of a SQuAD file have no passage.
    """
    if _is_squad_file(path, mapping := parse_column_mapping(columns)):
        questions = read_squad(path, columns)
        return iter(questions) if keep_paragraphs else map(remove_passage, questions)
    return _QuestionFile(path, mapping, allow_open=True).iter_questions()


def read_column_names(path: str, columns: ColumnSpec | None = None) -> list[str]:
    """Returns the column names, or JSON keys, of the first question in a file."""
    for _, value in _read_values(path, mapping := parse_column_mapping(columns)):
        return list(value if is_squad(value) else next(flatten_record(value, mapping), ("", value))[1])
    return []


class _QuestionFile:
    """Decisions that apply to the whole file are cached properties; each rereads the file, and only when needed."""

    def __init__(self, path: str, mapping: ColumnMapping, allow_open: bool = False) -> None:
        self._path, self._mapping, self._allow_open = path, mapping, allow_open

    def iter_questions(self) -> Iterator[Question | PassageQuestion]:
        self._check_mapped_names()
        line_by_id: dict[str, int] = {}
        number_format: AnswerFormat = "auto"
        for question_number, (location, question, key) in enumerate(self._iter_parsed_records(), 1):
            with locate_errors(*location):
                if isinstance(question, PassageQuestion):
                    validate_passage_question(question, allow_open=True)
                elif key and not self._is_answer(key):
                    extra = (*question.extra, (key.column, key.value))
                    question = dataclasses.replace(validate_question(question), extra=extra)
                else:
                    validate_question(question)
                    if key and key.needs_number_format and number_format == "auto":
                        number_format = infer_number_format(key, filter(self._is_answer, self._iter_keys()))
                    if key:
                        question = dataclasses.replace(question, answer=key.resolve_index(number_format))
                question_id = question.id or f"row-{question_number}"
                if question_id in line_by_id:
                    cause = f"the id {question_id[:80]!r} is already used on line {line_by_id[question_id]}"
                    raise HeadhunterError(cause, hint="Give each question a unique id, or omit the ids.")
            line_by_id[question_id] = location.line
            yield dataclasses.replace(question, id=question_id)
        if not line_by_id:
            raise HeadhunterError("the file contains no questions", file=self._path)

    def iter_records(self) -> Iterator[tuple[_Location, Record]]:
        for line_number, value in _read_values(self._path, self._mapping):
            with locate_errors(self._path, line_number):
                records = list(flatten_record(value, self._mapping))
            yield from ((_Location(self._path, line_number, json_path), record) for json_path, record in records)

    def _iter_matched_records(self) -> Iterator[tuple[_Location, Record, Columns]]:
        labels = None
        for index, (location, record) in enumerate(self.iter_records()):
            with locate_errors(*location):
                columns = find_columns(tuple(record), self._mapping)
                if columns.layout.has_label_file and "answer" not in columns.fields:
                    labels = self._read_label_file() if labels is None else labels
                    record = record | {"label": labels[index] if labels else None}
                    columns = find_columns(tuple(record), self._mapping)
            if not _is_placeholder(record, columns):
                yield location, record, columns

    def _iter_parsed_records(self) -> Iterator[tuple[_Location, Question | PassageQuestion, AnswerKey | None]]:
        for location, record, columns in self._iter_matched_records():
            with locate_errors(*location):
                parsed = self._parse_record(record, columns)
            yield location, *parsed

    def _parse_record(self, record: Record, columns: Columns) -> tuple[Question | PassageQuestion, AnswerKey | None]:
        if self._is_open(record, columns):
            return parse_open_record(record, columns), None
        if columns.layout.is_open:
            raise create_missing_column_error(list(record), self._mapping)
        return parse_record(record, columns, lambda: self._has_letter_prefixes)

    def _is_open(self, record: Record, columns: Columns) -> bool:
        if not self._allow_open:
            return False
        if columns.layout.fixed_options:
            # Unknown columns, which only `requires_answer` permits, could be options.
            return not columns.layout.requires_answer and not self._has_boolean_answers
        return columns.layout.is_open or has_blank_options(record, columns)

    @functools.cached_property
    def _has_boolean_answers(self) -> bool:
        """Distinguishes BoolQ from open questions, which can have the same columns."""
        votes, has_passage = [], False
        for _, record, columns in self._iter_matched_records():
            if (layout := columns.layout).fixed_options:
                has_passage = normalize_name(columns.fields.get("context", "")) == "passage"
                if not is_blank(value := get_field(record, columns, "answer")):
                    votes.append(str(value).strip().casefold() in (*layout.fixed_options, *layout.answer_values, "-1"))
            if len(votes) == _TENTATIVE_SAMPLE_SIZE:
                break
        return 2 * sum(votes) > len(votes) if votes else has_passage

    def _iter_keys(self) -> Iterator[AnswerKey]:
        return (key for _, _, key in self._iter_parsed_records() if key)

    def _is_answer(self, key: AnswerKey) -> bool:
        return not key.is_column_inferred or self._has_tentative_answers

    @functools.cached_property
    def _has_tentative_answers(self) -> bool:
        keys = list(
            itertools.islice((key for key in self._iter_keys() if key.is_column_inferred), _TENTATIVE_SAMPLE_SIZE)
        )
        return 2 * sum(key.identifies_options for key in keys) > len(keys)

    @functools.cached_property
    def _has_letter_prefixes(self) -> bool:
        for location, record, columns in self._iter_matched_records():
            with locate_errors(*location):
                if self._is_open(record, columns):
                    continue
                if not remove_letter_prefixes(parse_options(record, columns, ""), allow_initials=True):
                    return False
        return True

    def _check_mapped_names(self) -> None:
        """A JSON object may omit a mapped key, but some object must have it."""
        missing_names = [name for _, name in self._mapping]
        first_names: list[str] = []
        for _, record in self.iter_records() if missing_names else ():
            first_names = first_names or list(record)
            if not (missing_names := [name for name in missing_names if not find_mapped_name(name, list(record))]):
                return
        if first_names:
            cause = f"--column names {missing_names[0]!r}, but the columns are {format_names(first_names)}"
            raise HeadhunterError(cause, file=self._path)

    def _read_label_file(self) -> list[str]:
        """Returns one label per record, or an empty list if the label file does not exist."""
        label_path = get_label_path(self._path)
        if not paths.path_exists(label_path):
            return []
        labels = [line for _, line in read_lines(label_path) if line.strip()]
        if len(labels) != (record_count := sum(1 for _ in self.iter_records())):
            raise HeadhunterError(f"has {len(labels):,} labels for {record_count:,} questions", file=label_path)
        return labels


def _is_squad_file(path: str, mapping: ColumnMapping) -> bool:
    # A SQuAD document can exceed the size limit of a record, so it is recognized from its first block.
    if get_extension(path) in (".json", ".jsonl") and _SQUAD_KEY.search(next(read_blocks(path), "")):
        return True
    for line_number, value in _read_values(path, mapping):
        with locate_errors(path, line_number):
            columns = match_layout(tuple(value), mapping) if isinstance(value, dict) else None
            if columns and columns.has_options and not columns.layout.fixed_options:
                return False
            if isinstance(value, dict) and is_squad(value):
                return True
            return any(has_answer_offsets(record) for _, record in itertools.islice(flatten_record(value, mapping), 1))
    return False


def _is_placeholder(record: Record, columns: Columns) -> bool:
    """Whether `record` is a quiz template's row of instructions, or one of its numbered rows without content."""
    pattern, question = columns.layout.placeholder_question, record[columns.fields["question"]]
    if pattern is None:
        return False
    if is_blank(question):
        return all(is_blank(record[name]) for name in columns.options.values())
    return bool(pattern and re.fullmatch(pattern, normalize_name(str(question))))


def _read_values(path: str, mapping: ColumnMapping) -> Iterator[tuple[int, Any]]:
    """Yields (line number, table row or JSON value), in the format given by the extension or else the content."""
    extension = get_extension(path)
    if extension in (".xls", ".xlsb", ".ods", ".numbers"):
        raise HeadhunterError(f"{extension} files are not supported", file=path, hint="Save it as .xlsx or CSV.")
    if extension == ".xlsx":
        return read_workbook(path, mapping)
    if extension == ".parquet":
        return read_parquet(path)
    if extension in (".csv", ".tsv"):
        return read_delimited_records(path, mapping)
    if extension == ".gift":
        return read_gift_records(path)
    if extension == ".xml":
        return read_xml_records(path)
    if extension in (".jsonl", ".json") or _JSON_START.match(next(read_blocks(path), "")):
        return read_json_records(path)
    head = list(itertools.islice(read_lines(path), MAX_HEADER_ROW))
    if not find_delimited_header(head, mapping):
        lines = [line.strip() for _, line in head]
        if is_aiken(lines) and (has_answer_line(lines) or not is_gift(lines)):
            return read_aiken_records(path)
        if is_gift(lines):
            return read_gift_records(path)
    return read_delimited_records(path, mapping)

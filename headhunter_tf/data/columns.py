"""Matches a table's column names, or a JSON object's keys, against the layouts."""

import dataclasses
import difflib
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from headhunter_tf.data.answer_keys import AnswerFormat
from headhunter_tf.data.column_mapping import ColumnMapping, find_mapped_name, format_names, normalize_name
from headhunter_tf.data.layouts import ANSWER_FORMAT_BY_COLUMN, GENERIC_LAYOUT, LAYOUTS, Layout, Patterns
from headhunter_tf.data.question import parse_option_number
from headhunter_tf.errors import HeadhunterError

_SINGLE_COLUMN_FIELDS = ("question", "question_type", "context", "concept", "id", "answer", "options", "scored_options")
_EXTRA_FIELDS = ("tentative_answer", "question_type")  # their columns stay in `Question.extra`
_MAX_OPTION_STEP = 3  # a column such as `x` or `2024` is too far from the previous option to be one


@dataclass(frozen=True)
class Columns:
    layout: Layout
    fields: dict[str, str]  # attribute of `Layout`, such as `answer` -> column name
    options: dict[int, str]  # position -> column name; A and option_1 are 0, and a missing column leaves a gap
    distractors: tuple[str, ...]
    answer_format: AnswerFormat
    is_zero_based: bool  # whether option columns are numbered from 0, as in SWAG
    conflict: HeadhunterError | None  # raised by `find_columns`; a header with a conflict is still a header

    @property
    def has_options(self) -> bool:
        has_list = "options" in self.fields or "scored_options" in self.fields
        return has_list or len(self.options) > 1 or bool(self.distractors or self.layout.fixed_options)

    @functools.cached_property
    def used_names(self) -> frozenset[str]:
        field_names = (name for field, name in self.fields.items() if field not in _EXTRA_FIELDS)
        return frozenset((*field_names, *self.options.values(), *self.distractors))


@functools.lru_cache(maxsize=64)
def match_layout(names: tuple[str, ...], mapping: ColumnMapping = ()) -> Columns | None:
    """Returns the columns of the first layout that matches `names`, if any."""
    keys = set(map(normalize_name, names))
    for layout in LAYOUTS:
        if all(_filter_keys(pattern, keys) for pattern in layout.required):
            columns = _ColumnMatcher(names, mapping).assign_columns(layout)
            unmapped_keys = keys - {normalize_name(name) for _, name in mapping}
            is_allowed = len(_filter_keys(layout.allowed, unmapped_keys)) == len(unmapped_keys)
            if is_allowed and "question" in columns.fields and (columns.has_options or layout.is_open):
                return columns
    return None


def find_columns(names: tuple[str, ...], mapping: ColumnMapping = ()) -> Columns:
    """Like `match_layout`, but raises `HeadhunterError` if there is no match or the names are ambiguous."""
    if not (columns := match_layout(names, mapping)):
        raise create_missing_column_error(names, mapping)
    if columns.conflict:
        raise HeadhunterError(columns.conflict.cause, hint=columns.conflict.hint)
    return columns


def create_missing_column_error(names: Sequence[str], mapping: ColumnMapping = ()) -> HeadhunterError:
    if "question" in _ColumnMatcher(names, mapping).assign_columns(GENERIC_LAYOUT).fields:
        missing_field, example = "options", "--column=A=NAME --column=B=NAME, or --column=options=NAME for a list"
        example += ". To mark the questions as open, add an empty column named options"
    else:
        missing_field, example = "question", "--column=question=NAME"
    cause = f"found no {missing_field} among the names {format_names(names)}"
    return HeadhunterError(cause, hint=f"Rename the columns, as in question,A,B,C,answer, or pass {example}.")


def _filter_keys(pattern: str, keys: Iterable[str]) -> list[str]:
    return list(filter(re.compile(pattern).fullmatch, keys))


class _ColumnMatcher:
    """Assigns columns to the fields of one layout. `mapping` overrides the layout's patterns."""

    def __init__(self, names: Sequence[str], mapping: ColumnMapping) -> None:
        self._mapped_names: dict[str, list[str]] = {}
        self._names_by_key: dict[str, list[str]] = {}
        self._conflict: HeadhunterError | None = None
        for field, name in mapping:
            if mapped_name := find_mapped_name(name, names):
                self._mapped_names.setdefault(field, []).append(mapped_name)
                self._select_unique_name([candidate for candidate in names if candidate == mapped_name])
        self._mapped_fields = {"answer" if field in ANSWER_FORMAT_BY_COLUMN else field for field, _ in mapping}
        reserved_names = set(itertools.chain(*self._mapped_names.values()))
        for name in names:
            if name not in reserved_names:
                self._names_by_key.setdefault(normalize_name(name), []).append(name)

    def assign_columns(self, layout: Layout) -> Columns:
        mapped_options = self._get_mapped_options()
        if mapped_options or self._mapped_fields & {"options", "distractors"}:
            series = layout.option_series if mapped_options and "options" not in self._mapped_fields else ""
            layout = dataclasses.replace(
                layout, options=(), option_series=series, distractors="", scored_options=(), fixed_options=()
            )
        fields = {field: name for field in _SINGLE_COLUMN_FIELDS if (name := self._find_field(field, layout))}
        answer_key = normalize_name(fields.get("answer", ""))
        for field in self._mapped_names.keys() & ANSWER_FORMAT_BY_COLUMN:
            fields["answer"], answer_key = self._mapped_names[field][0], field

        numbered_options = {} if "options" in fields else self._find_option_series(layout.option_series)
        base = 0 if 0 in numbered_options else 1
        options = {number - base: name for number, name in numbered_options.items()}
        if len(mapped_options) > 1 and options.keys() & mapped_options:
            options = {}
        options = dict(sorted((options | mapped_options).items()))

        distractor_keys = _filter_keys(layout.distractors, self._names_by_key) if layout.distractors else []
        distractors = self._mapped_names.get("distractors") or list(map(self._get_name, distractor_keys))
        if "answer" not in self._mapped_fields:
            if name := self._find_name(layout.tentative_answer, exclude=answer_key, is_unique=False):
                fields["tentative_answer"] = name
            elif "answer" not in fields:
                self._check_answer_spelling(options.values())
        answer_format = ANSWER_FORMAT_BY_COLUMN.get(answer_key, layout.answer_format)
        return Columns(layout, fields, options, tuple(distractors), answer_format, base == 0, self._conflict)

    def _get_mapped_options(self) -> dict[int, str]:
        if len(names := self._mapped_names.get("options", [])) > 1:
            return dict(enumerate(names))
        return {int(field): names[0] for field, names in self._mapped_names.items() if field.isdigit()}

    def _find_field(self, field: str, layout: Layout) -> str | None:
        if field not in self._mapped_fields:
            return self._find_name(getattr(layout, field))
        names = self._mapped_names.get(field, [])
        return names[0] if len(names) == 1 else None

    def _find_name(self, patterns: Patterns, *, exclude: str = "", is_unique: bool = True) -> str | None:
        for pattern in patterns:
            for key in _filter_keys(pattern, self._names_by_key):
                if key != exclude:
                    return self._get_name(key) if is_unique else self._names_by_key[key][0]
        return None

    def _get_name(self, key: str) -> str:
        return self._select_unique_name(self._names_by_key[key])

    def _select_unique_name(self, names: list[str]) -> str:
        if len(names) > 1:
            self._conflict = HeadhunterError(f"duplicate name {names[0]!r}", hint="Keep one of them.")
        return names[0]

    def _find_option_series(self, pattern: str) -> dict[int, str]:
        """Returns the names of the longest series, such as a, b, c or option1, option2, by number (a is 1)."""
        series_by_scheme: dict[tuple[str, bool], dict[int, str]] = {}
        for match in filter(None, map(re.compile(pattern).fullmatch, self._names_by_key if pattern else ())):
            prefix, label = match.groups()
            series_by_scheme.setdefault((prefix, label.isdigit()), {})[parse_option_number(label)] = match[0]

        candidates = sorted(map(_truncate_at_gap, series_by_scheme.values()), key=len, reverse=True)
        if len(candidates) > 1 and len(candidates[1]) > 1 and len(self._get_mapped_options()) < 2:
            first, second = (series[min(series)] for series in candidates[:2])
            cause = f"options use two naming schemes, {first!r} and {second!r}"
            self._conflict = HeadhunterError(cause, hint="Keep one, or pass --column=A=NAME for each option.")
        return {number: self._get_name(key) for number, key in candidates[0].items()} if candidates else {}

    def _check_answer_spelling(self, option_names: Iterable[str]) -> None:
        """A misspelled name would otherwise make the file silently unlabelled."""
        keys = self._names_by_key.keys() - set(map(normalize_name, option_names))
        for key in difflib.get_close_matches("answer", keys, n=1, cutoff=0.8):
            self._conflict = HeadhunterError(f"unknown name {self._get_name(key)!r}", hint="Did you mean answer?")


def _truncate_at_gap(series: dict[int, str]) -> dict[int, str]:
    steps = itertools.pairwise([0, *sorted(series)])
    valid_steps = itertools.takewhile(lambda step: step[1] - step[0] <= _MAX_OPTION_STEP, steps)
    return {number: series[number] for _, number in valid_steps}

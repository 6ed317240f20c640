"""The user's assignment of columns to question fields: `--column=FIELD=NAME`, or `columns=` in Python."""

import re
from collections.abc import Iterable, Mapping, Sequence

from headhunter_tf.data.layouts import ANSWER_FORMAT_BY_COLUMN
from headhunter_tf.data.question import parse_option_number
from headhunter_tf.errors import HeadhunterError

ColumnSpec = Mapping[str, str | Sequence[str]] | Sequence[str]  # names by field, or FIELD=NAME strings
ColumnMapping = tuple[tuple[str, str], ...]  # (normalized field, column name)

_MAX_NAME_CHARS = 100
_TEXT_FIELDS = ("question", "context", "concept", "id")
_ANSWER_FIELDS = ("answer", *ANSWER_FORMAT_BY_COLUMN)
_REPEATABLE_FIELDS = ("options", "distractors")
_OPTION_FIELD = re.compile(r"(?:option|choice)?([a-z]|[ab][a-z]|[1-9][0-9]?)")
_FIELD_HINT = (
    "FIELD is question, context, concept, id, an option's letter, options, distractors, "
    "answer, answer_letter, answer_text, answer_index or answer_number."
)


def normalize_name(name: str) -> str:
    """Returns `name` in lowercase, without whitespace or punctuation."""
    key = re.sub(r"[\W_]+", "", name[:_MAX_NAME_CHARS].casefold())
    return "questionnumber" if key == "question" and "#" in name else key


def parse_column_mapping(columns: ColumnSpec | None) -> ColumnMapping:
    """Validates `columns`. The field of an option becomes its 0-based position, in digits."""
    mapping: list[tuple[str, str]] = []
    for field, name in _iter_assignments(columns or ()):
        key = normalize_name(field)
        key = f"{key}s" if f"{key}s" in _REPEATABLE_FIELDS else key
        if key not in (*_TEXT_FIELDS, *_ANSWER_FIELDS, *_REPEATABLE_FIELDS):
            if not (match := _OPTION_FIELD.fullmatch(key)):
                raise HeadhunterError(f"--column has the unknown field {field!r}", hint=_FIELD_HINT)
            key = str(parse_option_number(match[1]) - 1)
        group = _ANSWER_FIELDS if key in _ANSWER_FIELDS else (key,)
        if key not in _REPEATABLE_FIELDS and any(other_key in group for other_key, _ in mapping):
            raise HeadhunterError(f"--column assigns the field {field!r} twice")
        mapping.append((key, name))
    option_sources = {"letters" if key.isdigit() else key for key, _ in mapping} & {"letters", *_REPEATABLE_FIELDS}
    if len(option_sources) > 1:
        raise HeadhunterError(f"--column assigns both {' and '.join(sorted(option_sources))}", hint="Keep one.")
    return tuple(mapping)


def convert_to_flags(columns: ColumnSpec | None) -> dict[str, list[str]]:
    """Returns the `column` setting that is equivalent to `columns`, or no setting if that is empty."""
    return {"column": [f"{field}={name}" for field, name in _iter_assignments(columns)]} if columns else {}


def find_mapped_name(name: str, names: Sequence[str]) -> str | None:
    """Returns the element of `names` that equals `name`, or else the only one with the same normalized form."""
    if name in names:
        return name
    matches = [candidate for candidate in names if normalize_name(candidate) == normalize_name(name) != ""]
    return matches[0] if len(matches) == 1 else None


def format_names(names: Iterable[str]) -> str:
    """Lists column names for an error message."""
    return ", ".join(repr(name[:_MAX_NAME_CHARS]) for name in names if name.strip())[:1000]


def _iter_assignments(columns: ColumnSpec) -> Iterable[tuple[str, str]]:
    if isinstance(columns, Mapping):
        columns = [
            f"{field}={name}"
            for field, names in columns.items()
            for name in (names if isinstance(names, list | tuple) else [names])
        ]
    for assignment in [columns] if isinstance(columns, str) else columns:
        field, _, name = assignment.partition("=")
        if not name:
            raise HeadhunterError(f"--column must be FIELD=NAME, not {assignment!r}", hint=_FIELD_HINT)
        yield field, name

"""Resolves the answer given in a question file to an option index."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from headhunter_tf.data.question import parse_option_number
from headhunter_tf.errors import HeadhunterError

# With "auto" and "position", `infer_number_format` decides what numbers mean. With "position", a number that is both
# an option's position and an option's text is read as the position.
AnswerFormat = Literal["label", "text", "zero_based", "one_based", "position", "auto"]

_INDEX_BASES: dict[AnswerFormat, int] = {"zero_based": 0, "one_based": 1}
_NUMBER_FORMATS: dict[AnswerFormat, str] = {"zero_based": "0-based", "one_based": "1-based", "text": "an option's text"}
_LABEL = re.compile(r"(?:(?:option|choice|ending|answer)[ _]?)?\(?([a-z]{1,2}|[0-9]{1,4})[).]?")
_LABEL_WITH_TEXT = re.compile(r"(\(?\w{1,2})(?:[).:]|\s+[-–])\s*(.+)", re.DOTALL)
_NUMBER = re.compile(r"([0-9]{1,4})(?:\.0+)?")
_ANSWER_SEPARATOR = re.compile(r"[,;|/&+]|\band\b")


@dataclass(frozen=True, slots=True)
class AnswerKey:
    """An unresolved answer and its question's options. Each matching method returns an option index or None."""

    value: str
    column: str
    answer_format: AnswerFormat
    option_texts: tuple[str, ...]
    option_positions: tuple[int, ...]  # 0-based; an empty option cell leaves a gap
    option_labels: tuple[str, ...] = ()  # lowercase; empty if the file has no labels
    default_index_base: int | None = None  # 0 or 1; used if both fit the file
    is_column_inferred: bool = False  # whether `column` might hold something other than answers

    @property
    def needs_number_format(self) -> bool:
        """Whether `value` is a number whose meaning must be inferred from the whole file."""
        is_number = _NUMBER.fullmatch(self.value) is not None and self.value not in self.option_labels
        return is_number and self.answer_format in ("auto", "position")

    @property
    def identifies_options(self) -> bool:
        """Whether `value` refers to one or more options in any format."""
        return self._could_identify_option(self.value) or self._lists_several_options()

    def resolve_index(self, number_format: AnswerFormat = "auto") -> int:
        """Returns the correct option's index. `number_format` is used only if `needs_number_format` is true."""
        answer_format = number_format if self.needs_number_format else self.answer_format
        if (index := self.match_option(answer_format)) is not None:
            return index
        if self._lists_several_options():
            raise create_multiple_answers_error(self.value)
        cause = f"the answer {self.value[:80]!r} is none of the {len(self.option_texts)} options"
        if answer_format in _INDEX_BASES:
            cause += f", counting from {_INDEX_BASES[answer_format]}"
        if self.needs_number_format:
            cause += f" (the file's numeric answers are read as {_NUMBER_FORMATS[answer_format]})"
        raise HeadhunterError(cause, hint="Give one option's letter or its text.")

    def match_option(self, answer_format: AnswerFormat) -> int | None:
        if answer_format in _INDEX_BASES:
            return self._match_number(self.value, _INDEX_BASES[answer_format])
        label_index, text_index = self._match_label(self.value), self._match_text(self.value)
        if text_index is None:
            return (
                self._match_label_with_text(self.value)
                if label_index is None and answer_format != "text"
                else label_index
            )
        if label_index is None or answer_format == "text":
            return text_index
        if answer_format == "label" or self.option_texts[text_index] == self.option_texts[label_index]:
            return label_index
        if len(self.value) == 2 and self.value.isalpha() and not self.option_labels:  # such as a state's abbreviation
            return text_index
        cause = f"the answer {self.value!r} is both the letter of one option and the text of another"
        raise HeadhunterError(cause, hint=self.format_column_hint("answer_letter", "answer_text"))

    def format_column_hint(self, *fields: str) -> str:
        return f"Rename the column, or pass --column=FIELD={self.column}, choosing from {', '.join(fields)}."

    def _match_label(self, value: str) -> int | None:
        match = _LABEL.fullmatch(value.casefold())
        label = match[1] if match else value.casefold()
        if label in self.option_labels:
            return self.option_labels.index(label)
        if match and label.isalpha() and not any(map(str.isalpha, self.option_labels)):
            return self._match_position(parse_option_number(label) - 1)
        return None

    def _match_text(self, value: str) -> int | None:
        if value in self.option_texts:
            return self.option_texts.index(value)
        words = value.casefold().split()
        indices = [index for index, text in enumerate(self.option_texts) if text.casefold().split() == words]
        return indices[0] if len(indices) == 1 else None

    def _match_label_with_text(self, value: str) -> int | None:
        """Matches a value such as "B) oven", whose label and text must identify the same option."""
        if not (match := _LABEL_WITH_TEXT.fullmatch(value)):
            return None
        label, text = match.groups()
        index = self._match_label(label)
        index = self._match_number(label.lstrip("("), 1) if index is None else index
        is_consistent = index is not None and self.option_texts[index].casefold().split() == text.casefold().split()
        return index if is_consistent else None

    def _match_number(self, value: str, base: int) -> int | None:
        match = _NUMBER.fullmatch(value)
        return self._match_position(int(match[1]) - base) if match else None

    def _match_position(self, position: int) -> int | None:
        return self.option_positions.index(position) if position in self.option_positions else None

    def _could_identify_option(self, value: str) -> bool:
        indices = [self._match_label(value), self._match_text(value), self._match_label_with_text(value)]
        return any(index is not None for index in (*indices, *(self._match_number(value, base) for base in (0, 1))))

    def _lists_several_options(self) -> bool:
        """Whether `value` has a form such as "A,C", "A and C", "A C", "AC" or "1;3"."""
        words = [] if _LABEL_WITH_TEXT.fullmatch(self.value) else self.value.split()
        letters = list(self.value) if self.value.isalpha() and self.value.isupper() else []
        for parts in (_ANSWER_SEPARATOR.split(self.value.strip("[]")), words, letters):
            values = {part.strip(" '\"") for part in parts} - {""}
            if 1 < len(values) <= len(self.option_texts) and all(map(self._could_identify_option, values)):
                return True
        return False


def create_multiple_answers_error(value: object) -> HeadhunterError:
    cause = f"the answer {value!r:.80} marks several options as correct, but a question must have exactly one"
    return HeadhunterError(cause, hint="Keep one correct option, or remove the question.")


def infer_number_format(first_key: AnswerKey, file_keys: Iterable[AnswerKey]) -> AnswerFormat:
    """Returns the format of all the numeric answers in a file, of which `first_key` is the first.

    Raises `HeadhunterError` if several formats fit every answer and select different options.
    """
    formats = list(_NUMBER_FORMATS)
    disagreeing_pairs: set[tuple[AnswerFormat, AnswerFormat]] = set()
    has_text_answer = prefers_position = False
    for key in file_keys:
        if not key.needs_number_format:
            has_text_answer = has_text_answer or (len(key.value) > 1 and key.value in key.option_texts)
            continue
        prefers_position |= key.answer_format == "position"
        indices = {name: index for name in formats if (index := key.match_option(name)) is not None}
        # In a 1-based layout, a value that matches only a text is an error, which `resolve_index` reports.
        if key.default_index_base == 1 and list(indices) == ["text"] and ("one_based", "text") in disagreeing_pairs:
            return "one_based"
        if len(indices) < 2:  # If no format fits, `resolve_index` reports it at this key's line.
            is_one_based = not indices and key.default_index_base == 1 and "one_based" in formats
            return "one_based" if is_one_based else next(iter(indices or formats))
        formats = list(indices)
        disagreeing_pairs |= {(a, b) for a in formats for b in formats if indices[a] != indices[b]}

    if "text" in formats and has_text_answer and not prefers_position:
        return "text"
    if prefers_position and not has_text_answer:
        formats = [name for name in formats if name != "text"]
    if _INDEX_BASES.keys() <= set(formats) and first_key.default_index_base is not None:
        formats.remove("zero_based" if first_key.default_index_base else "one_based")
    if not any((a, b) in disagreeing_pairs for a in formats for b in formats):
        return formats[0]
    descriptions = " or ".join(_NUMBER_FORMATS[name] for name in formats)
    cause = f"the answer {first_key.value!r}, like every numeric answer in the file, could be {descriptions}"
    fields = ["answer_index (0-based)", "answer_number (1-based)", *(["answer_text"] if "text" in formats else [])]
    raise HeadhunterError(cause, hint=first_key.format_column_hint(*fields))

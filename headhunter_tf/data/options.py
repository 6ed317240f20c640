"""Parses a record's options, from whichever source its layout has."""

import dataclasses
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from headhunter_tf.data.answer_keys import create_multiple_answers_error
from headhunter_tf.data.cells import parse_list_literal, parse_text
from headhunter_tf.data.columns import Columns
from headhunter_tf.data.question import Fact, Option, format_option_letter
from headhunter_tf.data.references import is_letter_reference
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

_LETTER_PREFIX = re.compile(r"[(（]?([A-Za-z]{1,2})([)）]|[.:](?=\s)|[．、])\s*(\S.*)", re.DOTALL)


@dataclass(frozen=True)
class OptionList:
    options: tuple[Option, ...]
    positions: tuple[int, ...]  # 0-based; an empty option cell leaves a gap
    labels: tuple[str, ...] = ()  # as written in the file, if it labels its options
    answer_index: int | None = None  # set if the source itself marks the correct option

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(option.text for option in self.options)

    @property
    def output_labels(self) -> tuple[str, ...]:
        """The value of `Question.labels`."""
        labels = self.labels or tuple(map(format_option_letter, self.positions))
        return () if labels == tuple(map(format_option_letter, range(len(labels)))) else labels


def parse_options(record: dict[str, Any], columns: Columns, question_text: str) -> OptionList:
    if "options" in columns.fields:
        return _parse_option_list(parse_list_literal(record[columns.fields["options"]]))
    if "scored_options" in columns.fields:
        return _order_by_hash(question_text, *_parse_scored_options(record[columns.fields["scored_options"]]))
    if columns.distractors:
        return _order_by_hash(question_text, *_parse_distractors(record, columns))
    cells = dict(enumerate(columns.layout.fixed_options))
    cells |= {position: parse_text(record[name], f"option {name!r}") for position, name in columns.options.items()}
    positions = tuple(position for position, text in cells.items() if text)
    return OptionList(tuple(Option(cells[position]) for position in positions), positions)


def remove_letter_prefixes(option_list: OptionList, *, allow_initials: bool) -> OptionList | None:
    """Returns the options without "(A)", "B)" and so on, or None unless each starts with its own letter.

    The forms "A." and "A:" need `allow_initials`, since they also occur in "A. thaliana" and "B. subtilis".
    """
    options = []
    letters = option_list.labels or map(format_option_letter, option_list.positions)
    for option, letter in zip(option_list.options, letters, strict=True):
        match = _LETTER_PREFIX.fullmatch(option.text)
        if not match or match[1].upper() != letter.upper() or is_letter_reference(option.text):
            return None
        if match[2] in ".:" and not allow_initials:
            return None
        options.append(dataclasses.replace(option, text=match[3]))
    return dataclasses.replace(option_list, options=tuple(options)) if options else None


def check_letter_references(option_list: OptionList) -> None:
    """References are expanded by option index, so an option such as "A and C" needs consecutive letters."""
    labels = [label.upper() for label in option_list.output_labels if label.isalpha() and len(label) <= 2]
    if labels and labels != list(map(format_option_letter, range(len(option_list.options)))):
        for text in filter(is_letter_reference, option_list.texts):
            cause = f"the option {text!r} refers to others by letter, but the letters have gaps or are out of order"
            raise HeadhunterError(cause, hint="Label the options A, B, C and so on, without gaps.")


def parse_labels(labels: Any, option_count: int) -> tuple[str, ...]:
    if not isinstance(labels, list) or len(labels) not in (0, option_count):
        raise HeadhunterError("the options do not have one label each")
    texts = tuple(parse_text(label, "an option's label") for label in labels)
    if len(set(map(str.casefold, texts))) < len(texts):
        raise HeadhunterError("two options have the same label")
    return texts


def _parse_option_list(value: Any) -> OptionList:
    if isinstance(value, dict) and isinstance(value.get("text"), list):  # Hugging Face
        labels, entries = value.get("label", []), value["text"]
    elif isinstance(value, dict):
        labels, entries = list(value), list(value.values())
    elif isinstance(value, list):
        labels, entries = [entry["label"] for entry in value if isinstance(entry, dict) and "label" in entry], value
    else:
        raise HeadhunterError("the options are not a list", hint="In a table, give each option a column: A, B, C...")
    options = tuple(_parse_option(entry, f"option {number}") for number, entry in enumerate(entries, 1))
    return OptionList(options, tuple(range(len(options))), parse_labels(labels, len(options)))


def _parse_option(entry: Any, name: str) -> Option:
    text, facts = _parse_entry(entry, "facts", name)
    if facts is None:
        return Option(text)
    if not isinstance(facts, list):
        raise HeadhunterError(f"the facts of {name} are not a list")
    fact_name = f"a fact of {name}"
    parsed_facts = (_parse_entry(fact, "source", fact_name) for fact in facts)
    return Option(text, tuple(Fact(fact_text, parse_text(source, fact_name)) for fact_text, source in parsed_facts))


def _parse_entry(entry: Any, optional_key: str, name: str) -> tuple[str, Any]:
    """Returns the text of `entry`, a scalar or an object with "text", and its value at `optional_key` or None."""
    if not isinstance(entry, dict):
        return parse_text(entry, name), None
    if "text" not in entry:
        raise HeadhunterError(f'{name} has no "text"')
    return parse_text(entry["text"], name), entry.get(optional_key)


def _parse_distractors(record: dict[str, Any], columns: Columns) -> tuple[str, list[str]]:
    """Returns the texts of the correct option and of the incorrect ones."""
    values = [record.get(columns.fields.get("answer", ""))]
    for cell in map(record.get, columns.distractors):
        cell = parse_list_literal(cell) if len(columns.distractors) == 1 else cell
        if isinstance(cell, str) and columns.layout.distractor_separator:
            cell = cell.split(columns.layout.distractor_separator)
        values += cell if isinstance(cell, list) else [cell]
    texts = [parse_text(value, "an option") for value in values]
    if decode_text := columns.layout.decode_text:
        texts = [decode_text(text, record) for text in texts]
    return texts[0], texts[1:]


def _parse_scored_options(value: Any) -> tuple[str, list[str]]:
    """Returns the texts of the correct option and of the incorrect ones."""
    if not isinstance(value, dict):
        raise HeadhunterError("the options are not an object that maps each text to 0 or 1")
    texts, scores = value.get("choices", list(value)), value.get("labels", list(value.values()))
    if not (isinstance(texts, list) and isinstance(scores, list) and len(texts) == len(scores)):
        raise HeadhunterError("the options do not have one label each")
    texts = [parse_text(text, "an option") for text in texts]
    correct_texts = [text for text, score in zip(texts, scores, strict=True) if score in (1, "1.0")]
    if len(correct_texts) > 1:
        raise create_multiple_answers_error(correct_texts)
    return "".join(correct_texts), texts


def _order_by_hash(question_text: str, correct_text: str, distractors: list[str]) -> OptionList:
    """The order depends only on the question and the set of texts, so it does not reveal the correct option."""
    if not correct_text:
        raise HeadhunterError("the question has distractors but no correct answer")

    def compute_sort_key(text: str) -> tuple[str, str]:
        # Unicode's equivalent forms and no-break spaces do not change the order.
        return paths.compute_fingerprint(*(unicodedata.normalize("NFKC", part) for part in (question_text, text))), text

    texts = sorted({correct_text, *distractors} - {""}, key=compute_sort_key)
    return OptionList(tuple(map(Option, texts)), tuple(range(len(texts))), answer_index=texts.index(correct_text))

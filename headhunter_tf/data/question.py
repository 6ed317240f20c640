"""A multiple-choice question, its options and their facts."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Fact:
    text: str
    source: str = ""  # location in the corpus, such as `facts.txt:12`


@dataclass(frozen=True, slots=True)
class Option:
    text: str
    facts: tuple[Fact, ...] | None = None  # best first; None before retrieval; empty if retrieval found nothing


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    options: tuple[Option, ...]
    id: str = ""
    answer: int | None = None  # 0-based index of the correct option
    context: str = ""
    concept: str = ""
    # Metadata from the file, which affects neither equality nor `fingerprint_questions`.
    labels: tuple[str, ...] = field(default=(), compare=False)  # one per option; empty if they are A, B, C...
    extra: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # (name, text) of the other scalar columns

    @property
    def prompt(self) -> str:
        """The model input that precedes an option: the context, then the question text."""
        return f"{self.context} {self.text}".strip()

    @property
    def is_labelled(self) -> bool:
        return self.answer is not None

    def get_label(self, option_index: int) -> str:
        """Returns the label that identifies an option in the question's file."""
        return self.labels[option_index] if self.labels else format_option_letter(option_index)

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `retrieve` prints, which `read_questions` accepts."""
        optional_fields = {name: getattr(self, name) for name in ("context", "concept") if getattr(self, name)}
        metadata = {"option_labels": list(self.labels), "extra": dict(self.extra)}
        optional_fields |= {name: value for name, value in metadata.items() if value}
        options = [_serialize_option(option) for option in self.options]
        return {"id": self.id, "question": self.text, **optional_fields, "answer": self.answer, "options": options}


def format_option_letter(index: int) -> str:
    """Returns the spreadsheet-style letters of a 0-based `index`: A to Z, then AA, AB and so on."""
    quotient, remainder = divmod(index, 26)
    return (format_option_letter(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def parse_option_number(label: str) -> int:
    """Returns the value of digits, or of lowercase letters where a is 1 and aa is 27."""
    if label.isdigit():
        return int(label)
    return sum((ord(letter) - ord("a") + 1) * 26**power for power, letter in enumerate(reversed(label)))


def _serialize_option(option: Option) -> dict[str, Any]:
    if option.facts is None:  # An empty list would mean that retrieval has run.
        return {"text": option.text}
    return {"text": option.text, "facts": [{"text": fact.text, "source": fact.source} for fact in option.facts]}


def fingerprint_questions(questions: Iterable[Question]) -> str:
    """Returns a SHA-256 of the model inputs and labels. Ids, fact sources and the file format do not affect it."""
    digest = hashlib.sha256()
    for question in questions:
        options = [(option.text, option.facts and [fact.text for fact in option.facts]) for option in question.options]
        digest.update(json.dumps([question.prompt, question.concept, options, question.answer]).encode())
    return digest.hexdigest()

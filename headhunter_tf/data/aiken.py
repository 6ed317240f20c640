"""Reads Moodle's Aiken format: a question, lettered options, and an optional `ANSWER:` line."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from headhunter_tf import limits
from headhunter_tf.data.text import read_lines
from headhunter_tf.errors import HeadhunterError

_OPTION_LINE = re.compile(r"\(?([A-Za-z])(?:\)\s*|\.\s+)(.*)")
_ANSWER_LINE = re.compile(r"(?:correct )?answer\s*:(.*)", re.IGNORECASE)


def is_aiken(lines: Iterable[str]) -> bool:
    letters = [match and match[1].upper() for match in (_OPTION_LINE.fullmatch(line) for line in lines if line)]
    return ("A", "B") in itertools.pairwise(letters)


def has_answer_line(lines: Iterable[str]) -> bool:
    return any(map(_ANSWER_LINE.fullmatch, lines))


def read_aiken_records(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (first line number, record) for each question."""
    question_lines: list[str] = []
    options: dict[str, str] = {}
    start_line = previous_line = 0

    def pop_record(answer: str | None = None) -> tuple[int, dict[str, Any]]:
        record = {"question": "\n".join(question_lines), "options": dict(options), "answer_letter": answer}
        question_lines.clear()
        options.clear()
        return start_line, record

    for line_number, line in ((number, line.strip()) for number, line in read_lines(path) if line.strip()):
        follows_blank_line, previous_line = line_number > previous_line + 1, line_number
        option = _OPTION_LINE.fullmatch(line) if question_lines else None
        cause = None
        if answer := _ANSWER_LINE.fullmatch(line):
            if options:
                yield pop_record(answer[1])
                continue
            cause = "the ANSWER line follows no options"
        elif option and (options or option[1] in "Aa"):
            cause = f"the option letter {option[1]} is repeated" if option[1].upper() in options else None
            options[option[1].upper()] = option[2]
        elif options and not follows_blank_line:
            cause = "expected an option or an ANSWER line"
        elif question_lines and not options and follows_blank_line:
            cause, line_number = "the text is followed by no options", start_line
        else:
            if options:
                yield pop_record()
            start_line = start_line if question_lines else line_number
            question_lines.append(line)
            cause = "the question is too long" if len(question_lines) > limits.MAX_QUESTION_CHARS else None
        if cause:
            hint = 'In Aiken format, a question is followed by one line per option ("A) text") and "ANSWER: A".'
            raise HeadhunterError(cause, file=path, line=line_number, hint=hint)
    if question_lines:
        yield pop_record()

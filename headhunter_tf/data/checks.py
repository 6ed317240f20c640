"""Validates questions, whether they come from a file or from the Python API."""

import contextlib
from collections.abc import Iterator

from headhunter_tf import limits
from headhunter_tf.data.question import Question
from headhunter_tf.errors import HeadhunterError


@contextlib.contextmanager
def locate_errors(path: str, line: int | None = None, json_path: str = "") -> Iterator[None]:
    """Adds the location to any `HeadhunterError` raised in the block that names no file yet."""
    try:
        yield
    except HeadhunterError as error:
        if error.file is None:
            error.file, error.line = path, line
            error.cause = f"{json_path}: {error.cause}" if json_path else error.cause
        raise


def validate_question(question: Question) -> Question:
    """Returns `question` unchanged, or raises `HeadhunterError` for its first invalid field."""
    for field in ("text", "context", "concept", "id"):
        validate_text(f"the question's {field}", getattr(question, field), limits.MAX_QUESTION_CHARS)
    if not question.prompt:
        raise HeadhunterError("the question is empty")
    validate_text("the question with its context", question.prompt, limits.MAX_QUESTION_CHARS)

    option_count = len(question.options)
    if option_count < 2:
        raise HeadhunterError(f"a question needs at least 2 options, and this one has {option_count}")
    if option_count > limits.MAX_OPTIONS:
        raise HeadhunterError(f"the question has {option_count:,} options, and the limit is {limits.MAX_OPTIONS}")
    for number, option in enumerate(question.options, 1):
        name, facts = f"option {number}", option.facts or ()
        validate_text(name, option.text, limits.MAX_OPTION_CHARS, allow_empty=False)
        if len(facts) > limits.MAX_FACTS:
            raise HeadhunterError(f"{name} has {len(facts):,} facts, and the limit is {limits.MAX_FACTS}")
        for fact in facts:
            validate_text(f"a fact of {name}", fact.text, limits.MAX_FACT_CHARS)
            validate_text(f"a fact's source in {name}", fact.source, limits.MAX_FACT_CHARS)

    if len(question.labels) not in (0, option_count):
        raise HeadhunterError(f"the question has {len(question.labels)} labels for {option_count} options")
    for label in question.labels:
        validate_text("an option's label", label, limits.MAX_OPTION_CHARS)

    answer = question.answer
    if answer is not None and (isinstance(answer, bool | float) or answer not in range(option_count)):
        raise HeadhunterError(f"the answer {answer!r} must be an option index from 0 to {option_count - 1}")
    return question


def validate_text(
    name: str, text: object, max_chars: int, *, allow_empty: bool = True, hint: str | None = None
) -> None:
    """Checks that `text` is a valid Unicode string of at most `max_chars`. `hint` accompanies a length error."""
    if not isinstance(text, str):
        raise HeadhunterError(f"{name} must be text, not {type(text).__name__}")
    if len(text) > max_chars:
        raise HeadhunterError(f"{name} has {len(text):,} characters, and the limit is {max_chars:,}", hint=hint)
    if not (allow_empty or text.strip()):
        raise HeadhunterError(f"{name} is empty")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise HeadhunterError(f"{name} contains the lone surrogate U+{ord(text[error.start]):04X}") from error

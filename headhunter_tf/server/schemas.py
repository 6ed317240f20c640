"""The bodies of requests and responses. Their docstrings and descriptions appear in the OpenAPI document."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from headhunter_tf import limits

MAX_BATCH_QUESTIONS = 128

_OptionText = Annotated[str, Meta(min_length=1, max_length=limits.MAX_OPTION_CHARS)]
_Options = Annotated[list[_OptionText], Meta(max_length=limits.MAX_OPTIONS)]
_Text = Annotated[str, Meta(max_length=limits.MAX_QUESTION_CHARS)]


class AskRequest(Struct, forbid_unknown_fields=True):
    """One question."""

    question: _Text
    options: Annotated[_Options | None, Meta(description="Two or more. Omit them to ask an open question.")] = None
    context: Annotated[_Text | None, Meta(description="A passage to read in addition to the corpus.")] = None


class BatchRequest(Struct, forbid_unknown_fields=True):
    """Questions with or without options."""

    questions: Annotated[list[AskRequest], Meta(min_length=1)]


class Evidence(Struct):
    """The passage that decided the answer. `sentence` is `text` from `start` to `end`, counted in code points."""

    text: str
    source: str
    start: int
    end: int
    sentence: str


class Answer(Struct):
    """The main fields of the record that `headhunter predict --format=jsonl` prints."""

    id: str
    question: str
    prediction: Annotated[
        int | str | None,
        Meta(description='The index of an option, or the text of an open answer. An abstention is null or "".'),
    ]
    supported: Annotated[bool | None, Meta(description="Whether the corpus states the answer; null if unverified.")]
    truncated: Annotated[bool | None, Meta(description="Whether a text exceeded the model's token budget.")]
    evidence: Evidence | None = None
    options: Annotated[list[dict[str, Any]] | None, Meta(description="Each has text, probability and facts.")] = None
    confidence: Annotated[float | None, Meta(description="Of an open answer, from 0 to 1.")] = None


class BatchResponse(Struct):
    """The answers, in the order of the questions."""

    answers: list[Answer]


class ErrorResponse(Struct):
    """The body of every 4xx and 5xx response, except those of the health routes."""

    error: str

"""The interface that a task implements to output its answers."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TextIO, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

AnswerT = TypeVar("AnswerT", contravariant=True)


class Provenance(NamedTuple):
    """The `--model` and `--corpus` that produced an answer. Without a corpus, a run uses its own index."""

    model: str = ""
    corpus: tuple[str, ...] = ()
    input: str = ""  # the question file, if any


class AnswerFormatter(Protocol[AnswerT]):
    """Formats one task's answers. JSON Lines output calls each answer's `to_json()` instead."""

    default_format: str
    submission_file_name: str
    csv_columns: tuple[str, ...]

    def format_csv_row(self, answer: AnswerT) -> dict[str, str]:
        """Returns the cells of `answer` by column name. An omitted column is written as an empty cell."""

    def write_submission(self, answers: Iterable[AnswerT], stream: TextIO) -> None:
        """Writes `answers` to `stream` in the format of the task's leaderboard."""

    def build_report_data(self, answers: Sequence[AnswerT]) -> dict[str, Any]:
        """Returns the data of the HTML report, in the schema described at the top of cards.js."""

    def get_warning(self, answer: AnswerT) -> str | None:
        """Returns a message for standard error if the flags left `answer` without evidence."""
        return None

    def print_answer(self, answer: AnswerT, console: "Console | None" = None) -> None:
        """Prints `answer` to `console`, by default standard output. No information is conveyed by colour alone."""

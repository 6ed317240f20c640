"""Writes answers as JSON Lines, CSV, a leaderboard submission or text."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any, TextIO

from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.storage import paths


def write_answers(answers: Iterable[Any], formatter: AnswerFormatter, stream: TextIO, output_format: str) -> None:
    """Streams `answers` to `stream`. `output_format` is "jsonl", "csv", "text" or "submission"."""
    if output_format == "jsonl":
        stream.writelines(json.dumps(answer.to_json()) + "\n" for answer in answers)
    elif output_format == "csv":
        writer = csv.DictWriter(stream, formatter.csv_columns, lineterminator="\n")
        writer.writeheader()
        for row in map(formatter.format_csv_row, answers):
            writer.writerow({column: escape_csv_cell(cell) for column, cell in row.items()})
    elif output_format == "text":
        _write_text(answers, formatter, stream)
    else:
        formatter.write_submission(answers, stream)


def save_answers(answers: Iterable[Any], formatter: AnswerFormatter, path: str, output_format: str) -> None:
    """Writes the output of `write_answers` to `path` atomically."""
    # Excel needs the byte-order mark to detect UTF-8.
    encoding = "utf-8-sig" if output_format == "csv" else "utf-8"
    with paths.open_for_writing(path) as binary_stream:
        text_stream = io.TextIOWrapper(binary_stream, encoding, newline="")
        write_answers(answers, formatter, text_stream, output_format)
        text_stream.detach()


def _write_text(answers: Iterable[Any], formatter: AnswerFormatter, stream: TextIO) -> None:
    from rich.console import Console

    from headhunter_tf.reports.terminal import TerminalWriter

    console = Console(file=stream)
    terminal = TerminalWriter(console)
    for answer in answers:
        terminal.print_line((f"== {terminal.escape_text(answer.question.id)} ==", "cyan"))
        formatter.print_answer(answer, console)
        terminal.print_line()


def format_boolean_cell(value: bool | None) -> str:
    """Returns "1" or "0", or an empty cell for None."""
    return "" if value is None else str(int(value))


def escape_csv_cell(cell: str) -> str:
    """Prefixes `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    # csv.writer quotes only its own line terminator, so a bare carriage return would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

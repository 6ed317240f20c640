"""Detects rows whose cells an unquoted delimiter has shifted, although they fit the header."""

import re
import statistics
from collections.abc import Sequence

from headhunter_tf.data.column_mapping import normalize_name
from headhunter_tf.data.columns import Columns
from headhunter_tf.data.question import format_option_letter
from headhunter_tf.data.tables import Header
from headhunter_tf.errors import HeadhunterError

_FREE_TEXT_COLUMN = re.compile(r"(?:note|comment|remark|explanation|rationale|reason|feedback|hint|source)s?")


class ShiftDetector:
    """Compares each row with the first rows of its file. A single weak sign, such as a stray space, is no error."""

    def __init__(self, header: Header, columns: Columns, sample_rows: Sequence[list[str]]) -> None:
        self._header, self._sample_rows = header, sample_rows
        self._question_index = header.names.index(columns.fields["question"])
        self._option_indices = [header.names.index(name) for name in columns.options.values()]
        answer_name = columns.fields.get("answer")
        self._answer_index = header.names.index(answer_name) if answer_name else None
        self._labels = set(map(format_option_letter, columns.options))
        self._usual_width = max(len(header.names), min(statistics.multimode(map(len, sample_rows)), default=0))
        self._usual_option_count = min(statistics.multimode(map(self._count_options, sample_rows)), default=0)

    def check_row(self, cells: list[str], raw_text: str) -> None:
        """`raw_text` is the row as written, which shows the quoting and the spaces after delimiters."""
        delimiter = self._header.delimiter
        if fragments := self._find_split_text(cells, raw_text) or self._find_split_answer(cells, raw_text):
            first, second = (fragment[:80] for fragment in fragments)
            cause = f"an unquoted {delimiter!r} appears to split one cell into {first!r} and {second!r}"
            hint = "Enclose the cell in quotation marks; if they are separate cells, enclose each."
            raise HeadhunterError(cause, hint=hint)

    def _find_split_text(self, cells: list[str], raw_text: str) -> tuple[str, str] | None:
        delimiter = self._header.delimiter
        is_long = len(cells) > self._usual_width or self._count_options(cells) > self._usual_option_count
        question_ends = [index for index in self._option_indices if _get_cell(cells, index).endswith(("?", ":"))]
        if not (is_long or len(question_ends) == 1):
            return None
        indices = [index for index in self._option_indices if index and _get_cell(cells, index)]
        spaced_indices = [index for index in indices if f"{cells[index - 1]}{delimiter} {cells[index]}" in raw_text]
        if len(spaced_indices) == len(indices):  # The row has a space after every delimiter.
            return None
        for index in indices:
            previous_cell, cell = cells[index - 1 : index + 1]
            is_continuation = index in spaced_indices and previous_cell.strip()[-1:] not in "?.:"
            ends_question = index in question_ends and set(range(self._question_index + 1, index)) <= {*spaced_indices}
            is_thousands = cell.startswith("000") and f"{previous_cell}{delimiter}{cell}" in raw_text
            if (is_continuation and (is_long or ends_question)) or (is_long and is_thousands):
                return previous_cell, cell
        return None

    def _find_split_answer(self, cells: list[str], raw_text: str) -> tuple[str, str] | None:
        """Finds an answer such as A,C whose second letter is in the next column."""
        if self._answer_index is None or self._answer_index + 1 in (*self._option_indices, self._question_index):
            return None
        next_index = self._answer_index + 1
        first, second = _get_cell(cells, self._answer_index), _get_cell(cells, next_index)
        if first.upper() == second.upper() or not {first.upper(), second.upper()} <= self._labels:
            return None
        filled_count = sum(bool(_get_cell(row, next_index)) for row in self._sample_rows)
        is_unexpected = len(cells) > self._usual_width or 2 * filled_count <= len(self._sample_rows)
        is_free_text = _FREE_TEXT_COLUMN.fullmatch(normalize_name(_get_cell(self._header.names, next_index)))
        is_unquoted = re.search(rf"{first} *{self._header.delimiter} *{second}", raw_text)
        return (first, second) if is_unquoted and (is_unexpected or is_free_text) else None

    def _count_options(self, cells: list[str]) -> int:
        return sum(bool(_get_cell(cells, index)) for index in self._option_indices)


def _get_cell(cells: list[str], index: int) -> str:
    return cells[index].strip() if index < len(cells) else ""

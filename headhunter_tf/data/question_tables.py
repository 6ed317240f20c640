"""Turns the rows of a CSV file or a sheet into question records."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from headhunter_tf import limits
from headhunter_tf.data.cells import is_blank
from headhunter_tf.data.checks import locate_errors
from headhunter_tf.data.column_mapping import ColumnMapping, find_mapped_name
from headhunter_tf.data.columns import create_missing_column_error, find_columns, match_layout
from headhunter_tf.data.question import format_option_letter
from headhunter_tf.data.shifted_rows import ShiftDetector
from headhunter_tf.data.tables import MAX_HEADER_ROW, Header, Row, check_row_widths, parse_rows, split_line
from headhunter_tf.data.text import NumberedLine, read_lines
from headhunter_tf.errors import HeadhunterError

_DELIMITERS = ",;\t"
_QUESTION_MARKS = ("?", "？")
_MAX_HEADER_LINES = 20


def read_delimited_records(path: str, mapping: ColumnMapping) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (line number, record) for each row of a CSV or TSV file."""
    lines = read_lines(path)
    head = list(itertools.islice(lines, MAX_HEADER_ROW))
    if header := find_delimited_header(head, mapping):
        body = itertools.chain(head[header.line_number :], lines)
        yield from iter_question_records(header, _parse_checked_rows(header, body, path, mapping), path, mapping)
    elif any(line.strip() for _, line in head):
        rows = [(number, split_line(line, delimiter)) for number, line in head for delimiter in _DELIMITERS]
        raise create_missing_header_error(rows, path, mapping)


def find_delimited_header(head: Sequence[NumberedLine], mapping: ColumnMapping) -> Header | None:
    """Returns the header among the first lines of a file. Its `line_number` is that of its last line."""
    for delimiter in _DELIMITERS:
        if header := _infer_missing_header(list(_iter_sample_rows(head, delimiter)), delimiter):
            return header
    for index, delimiter in itertools.product(range(len(head)), _DELIMITERS):
        # Blooket's header has line breaks within its cells.
        lines = [f"{line[: csv.field_size_limit()]}\n" for _, line in head[index : index + _MAX_HEADER_LINES]]
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            names = next(reader)
            header = Header(index + reader.line_num, names, delimiter)
        except csv.Error:
            header = Header(index + 1, split_line(head[index][1], delimiter), delimiter)
        if _is_header(header.names, mapping):
            return header
    return _find_single_column_header([(number, split_line(line, "\t")) for number, line in head], mapping, "\t")


def find_sheet_header(head: Sequence[Row], mapping: ColumnMapping) -> Header | None:
    rows = [(number, [cell if isinstance(cell, str) else "" for cell in cells]) for number, cells in head]
    headers = (Header(*row) for row in rows if _is_header(row[1], mapping))
    return _infer_missing_header(rows) or next(headers, None) or _find_single_column_header(rows, mapping)


def create_missing_header_error(head: Sequence[Row], path: str, mapping: ColumnMapping) -> HeadhunterError:
    """Quotes the first of the widest rows, which is probably the header."""
    rows = [(number, [cell.strip() for cell in cells if isinstance(cell, str) and cell]) for number, cells in head]
    line_number, names = max(rows, key=lambda row: len(row[1]), default=(1, []))
    error = create_missing_column_error(names, mapping)
    return HeadhunterError(f"the table has no header: {error.cause}", file=path, line=line_number, hint=error.hint)


def iter_question_records(
    header: Header, rows: Iterable[Row], path: str, mapping: ColumnMapping
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (line number, cells by column name), skipping blank rows and repeated headers."""
    with locate_errors(path, header.line_number):
        answer_column = find_columns(tuple(header.names), mapping).fields.get("answer")
    for line_number, cells in rows:
        if all(map(is_blank, cells)) or cells == header.names:
            continue
        if answer_column and len(cells) <= header.names.index(answer_column) and _ends_with_answer(cells):
            cause = f"the row is too short, and its answer appears to be in column {header.names[len(cells) - 1]!r}"
            raise HeadhunterError(cause, file=path, line=line_number, hint="Add an empty cell for each missing option.")
        yield line_number, dict(itertools.zip_longest(header.names, cells[: len(header.names)]))


def _is_header(names: list[str], mapping: ColumnMapping) -> bool:
    has_mapped_names = len(mapping) > 1 and all(find_mapped_name(name, names) for _, name in mapping)
    has_several_names = sum(not is_blank(name) for name in names) > 1
    return has_mapped_names or (has_several_names and match_layout(tuple(names), mapping) is not None)


def _find_single_column_header(head: Sequence[Row], mapping: ColumnMapping, delimiter: str = "") -> Header | None:
    """A lone `question` could also be a title, so it is a header only in the first row, and without another header."""
    line_number, names = next((row for row in head if not all(map(is_blank, row[1]))), (0, []))
    return Header(line_number, names, delimiter) if match_layout(tuple(names), mapping) else None


def _infer_missing_header(head: Sequence[Row], delimiter: str = "") -> Header | None:
    """Returns a header for rows of a question, its options and an answer letter, as in MMLU's CSV files."""
    filled_rows = ((number, _strip_trailing_blanks(cells)) for number, cells in head)
    rows = list(itertools.dropwhile(lambda row: len(row[1]) < 2, (row for row in filled_rows if row[1])))
    if not rows or not 4 <= (width := len(rows[0][1])) <= limits.MAX_OPTIONS + 2:
        return None
    letters = [format_option_letter(index) for index in range(width - 2)]
    has_answer = [len(cells) == width and cells[-1].strip().upper() in letters for _, cells in rows]
    question_count = sum(_starts_with_question(cells) for _, cells in rows)
    if has_answer[0] and 2 * sum(has_answer) > len(rows) and 2 * question_count >= len(rows):
        return Header(rows[0][0] - 1, ["question", *letters, "answer_letter"], delimiter)
    return None


def _starts_with_question(cells: list[str]) -> bool:
    """Whether the first cell is a question, and not an id or a category that precedes one."""
    first, second = cells[0].strip(), "".join(cells[1:2]).strip()
    # A category can have two words, but the question after it has more than an option usually does.
    min_word_count = 2 if len(second.split()) <= 2 else 3
    is_sentence = len(first.split()) >= min_word_count or (len(first) > 8 and not first.isascii())
    return first.endswith(_QUESTION_MARKS) or (is_sentence and not second.endswith(_QUESTION_MARKS))


def _iter_sample_rows(head: Sequence[NumberedLine], delimiter: str) -> Iterator[Row]:
    """Yields the rows before the first quoting error, which `head` has if it ends inside a cell."""
    try:
        yield from parse_rows(head, delimiter, "", head[0][0] - 1 if head else 0)
    except HeadhunterError:
        return


def _parse_checked_rows(
    header: Header, lines: Iterator[NumberedLine], path: str, mapping: ColumnMapping
) -> Iterator[Row]:
    head = list(itertools.islice(lines, MAX_HEADER_ROW))
    sample_rows = [cells for _, cells in _iter_sample_rows(head, header.delimiter) if not all(map(is_blank, cells))]
    detector = ShiftDetector(header, find_columns(tuple(header.names), mapping), sample_rows)
    row_lines: list[str] = []

    def record_lines() -> Iterator[NumberedLine]:
        for line_number, line in itertools.chain(head, lines):
            row_lines.append(line)
            yield line_number, line

    rows = parse_rows(record_lines(), header.delimiter, path, header.line_number)
    for line_number, cells in check_row_widths(header, rows, path):
        if header.delimiter != "\t":
            with locate_errors(path, line_number):
                detector.check_row(cells, "\n".join(row_lines))
        row_lines.clear()
        yield line_number, cells


def _strip_trailing_blanks(cells: list[Any]) -> list[Any]:
    return list(itertools.dropwhile(is_blank, reversed(cells)))[::-1]


def _ends_with_answer(cells: list[Any]) -> bool:
    *earlier_cells, last_cell = (str(cell or "").strip().casefold() for cell in cells)
    return any(earlier_cells) and (len(last_cell) == 1 or (bool(last_cell) and last_cell in earlier_cells))

"""Header detection and row parsing for tables of questions or facts."""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from headhunter_tf.data.cells import is_blank
from headhunter_tf.data.text import NumberedLine
from headhunter_tf.errors import HeadhunterError

MAX_HEADER_ROW = 100

Row = tuple[int, list[Any]]  # 1-based line number, cells


class Header(NamedTuple):
    line_number: int
    names: list[str]
    delimiter: str = ""  # empty for a workbook


def find_header(lines: Iterable[NumberedLine], delimiters: str, is_header: Callable[[Header], bool]) -> Header | None:
    """Splits each line by each of `delimiters`, and returns the first result that satisfies `is_header`."""
    for (line_number, line), delimiter in itertools.product(lines, delimiters):
        if is_header(candidate := Header(line_number, split_line(line, delimiter), delimiter)):
            return candidate
    return None


def split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))


def parse_rows(lines: Iterable[NumberedLine], delimiter: str, path: str, header_line: int) -> Iterator[Row]:
    """Parses `lines`, which start right after line `header_line`, as CSV. A row may span several lines."""
    # Without strict, an unclosed quote would silently merge all later rows into one cell.
    reader = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = header_line + 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = header_line + reader.line_num + 1
    except csv.Error as error:
        cause = f"a quotation mark is unbalanced, or a cell is too long ({error})"
        hint = 'Enclose a cell that contains " in quotation marks, and double those inside it.'
        raise HeadhunterError(cause, file=path, line=line_number, hint=hint) from error


def check_row_widths(header: Header, rows: Iterable[Row], path: str) -> Iterator[Row]:
    """Yields `rows`, raising at the first that has a non-blank cell after the last named column."""
    column_count = max(index for index, name in enumerate(header.names) if name.strip()) + 1
    for line_number, cells in rows:
        if not all(map(is_blank, cells[column_count:])):
            cause = f"the row has more cells than the header's {column_count} columns"
            hint = "Name every column, and quote cells that contain the delimiter."
            raise HeadhunterError(cause, file=path, line=line_number, hint=hint)
        yield line_number, cells

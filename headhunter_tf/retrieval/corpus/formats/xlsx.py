"""Converts each visible sheet of an Excel workbook to tables."""

import datetime
import itertools
from collections.abc import Iterator
from typing import Any

from headhunter_tf.data.binary_tables import Sheet, UnreadableCell, read_sheets
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.blocks import Block, Kind
from headhunter_tf.retrieval.corpus.formats.grids import Cell, convert_grid

_SHEET_LEVEL = 2


def read_xlsx(path: str) -> Iterator[Block]:
    for sheet in read_sheets(path):
        unit = f"{sheet.title} row "
        rows = _iter_rows(sheet)
        if first_row := next((row for row in rows if any(cell.text for cell in row[1])), None):
            # A default name, such as Sheet1, says nothing about the content.
            title = "" if sheet.title.rstrip("0123456789") == "Sheet" else sheet.title
            yield Block(Kind.HEADING, title, first_row[0], unit, _SHEET_LEVEL)
            yield from convert_grid(itertools.chain([first_row], rows), unit, assume_header=True)


def _iter_rows(sheet: Sheet) -> Iterator[tuple[int, list[Cell]]]:
    """Omits the positions that a merged cell covers, as HTML does."""
    pending_ranges = sorted(sheet.merged_ranges, key=lambda bounds: -bounds.min_row)
    active_ranges: list[Any] = []
    for row_number, values in sheet.rows:
        while pending_ranges and pending_ranges[-1].min_row <= row_number:
            active_ranges.append(pending_ranges.pop())
        active_ranges = [bounds for bounds in active_ranges if bounds.max_row >= row_number]
        cells = {column: Cell(_format_value(value, sheet, row_number)) for column, value in enumerate(values, 1)}
        for bounds in active_ranges:
            covered = [cells.pop(column, Cell("")) for column in range(bounds.min_col, bounds.max_col + 1)]
            if row_number == bounds.min_row:
                cells[bounds.min_col] = Cell(covered[0].text, False, len(covered), bounds.max_row - row_number + 1)
        yield row_number, [cells[column] for column in sorted(cells)]


def _format_value(cell: str | UnreadableCell | None, sheet: Sheet, row_number: int) -> str:
    """A cell whose displayed text is unknown is written as its stored value, and a date in ISO form."""
    if not isinstance(cell, UnreadableCell):
        return (cell or "").strip()
    value = cell.stored_value
    if value is None:
        cause = f"row {row_number} of sheet {sheet.title!r} contains {cell.description}"
        raise HeadhunterError(cause, hint="Open the workbook in a spreadsheet program and save it.")
    if isinstance(value, datetime.datetime | datetime.time):
        return str(value.replace(microsecond=0)).removesuffix(" 00:00:00").removesuffix(":00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)

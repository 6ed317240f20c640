"""Finds the tables and the interleaved columns on a PDF page, from the order and alignment of its lines."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from headhunter_tf.retrieval.corpus.formats.grids import Cell
from headhunter_tf.retrieval.corpus.formats.hyphens import remove_line_end_hyphens
from headhunter_tf.retrieval.corpus.formats.pdf_lines import Line, is_next_line, is_same_baseline
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end

_MAX_ROW_DISTANCE = 4  # between baselines, relative to the font size
_MIN_CELL_COUNT = 4
_MIN_PROSE_WORDS = 3  # in the median line of each column
_MAX_CELL_LINES = 25

_Row = list[list[Line]]  # the lines of each cell
_Interval = tuple[float, float]


class TableRow(NamedTuple):
    page_number: int
    cells: list[Cell]


def arrange_lines(lines: list[Line]) -> Iterator[Line | TableRow]:
    """Yields table rows, and the other lines in reading order."""
    for rows, columns in _iter_aligned_rows(_group_cells(lines)):
        grid = [
            [[line for cell in row if left <= cell[0].left <= right for line in cell] for left, right in columns]
            for row in rows
        ]
        full_row_count = sum(len(row) > 1 for row in rows)
        if full_row_count < 2 or sum(map(len, rows)) < _MIN_CELL_COUNT:
            yield from _join_adjacent_lines([line for row in rows for cell in row for line in cell])
        elif _has_prose_columns(grid):
            yield from (line for column in zip(*grid, strict=True) for cell in column for line in cell)
        else:
            yield from (
                TableRow(lines[0].page_number, list(map(_convert_cell, row))) for row in _merge_wrapped_rows(grid)
            )


def _group_cells(lines: list[Line]) -> list[_Row]:
    """A cell continues downwards, and a row to the right. A line of prose is a row of one cell."""
    rows: list[_Row] = []
    for line in lines:
        row = rows[-1] if rows else []
        if row and line.left >= max(other.right for other in row[-1]) and _is_beside(row, line):
            if len(row) == 1:
                row[0][:0] = _pop_wrapped_lines(rows, line)
            row.append([line])
        elif len(row) > 1 and is_next_line(row[-1][-1], line) and line.left >= max(other.right for other in row[-2]):
            row[-1].append(line)
        else:
            rows.append([[line]])
    return rows


def _is_beside(row: _Row, line: Line) -> bool:
    """The jump from the end of a page column to the start of the next is too high for a table."""
    return -line.font_size * 3 < line.bottom - row[-1][-1].bottom < line.font_size * _MAX_CELL_LINES / 2


def _pop_wrapped_lines(rows: list[_Row], neighbour: Line) -> list[Line]:
    """Removes and returns the earlier lines of the cell that `rows` ends with. `neighbour` starts the next cell."""
    last_line = next_line = rows[-1][0][0]
    max_bottom = neighbour.bottom + abs(neighbour.bottom - last_line.bottom) + neighbour.font_size / 3
    wrapped_lines: list[Line] = []
    while len(rows) > 1 and len(rows[-2]) == 1:
        line = rows[-2][0][0]
        if line.bottom > max_bottom or line.right > neighbour.left or not is_next_line(line, next_line):
            break
        wrapped_lines.insert(0, next_line := rows.pop(-2)[0][0])
    return wrapped_lines


def _iter_aligned_rows(rows: list[_Row]) -> Iterator[tuple[list[_Row], list[_Interval]]]:
    """Yields each run of rows in which no cell crosses the gap between two columns."""
    run: list[_Row] = []
    columns: list[_Interval] = []
    for row in rows:
        intervals = [(min(line.left for line in cell), max(line.right for line in cell)) for cell in row]
        first_line = row[0][0]
        if len(columns) > 1:
            merged_columns = _merge_intervals(columns + intervals)
            distance = min(cell[-1].bottom for cell in run[-1]) - max(cell[0].bottom for cell in row)
            is_cell = len(row) > 1 or first_line.left > columns[0][1] or first_line.text[0].islower()
            is_aligned = len(merged_columns) >= max(len(columns), len(row))
            if is_cell and is_aligned and 0 < distance < _MAX_ROW_DISTANCE * first_line.font_size:
                run.append(row)
                columns = merged_columns
                continue
        if run:
            yield run, columns
        run, columns = [row], _merge_intervals(intervals)
    if run:
        yield run, columns


def _merge_intervals(intervals: list[_Interval]) -> list[_Interval]:
    merged: list[_Interval] = []
    for left, right in sorted(intervals):
        if merged and left <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(right, merged[-1][1]))
        else:
            merged.append((left, right))
    return merged


def _join_adjacent_lines(lines: list[Line]) -> list[Line]:
    """Outside a table, a wide gap is only justification or a tab."""
    joined = lines[:1]
    for previous, line in itertools.pairwise(lines):
        if is_same_baseline(previous, line):
            text, is_bold = f"{joined[-1].text} {line.text}", joined[-1].is_bold and line.is_bold
            joined[-1] = dataclasses.replace(joined[-1], text=text, right=line.right, is_bold=is_bold)
        else:
            joined.append(line)
    return joined


def _has_prose_columns(grid: list[_Row]) -> bool:
    """Returns whether `grid` is columns of running text that were drawn one row at a time."""
    columns = [[line.text for cell in column for line in cell] for column in zip(*grid, strict=True)]
    is_single_spaced = all(len(cell) <= 1 for row in grid for cell in row[:-1])
    has_sentences = any(has_sentence_end(text) or ". " in text for column in columns for text in column)
    return is_single_spaced and has_sentences and all(map(_is_running_text, filter(None, columns)))


def _is_running_text(texts: list[str]) -> bool:
    """A line of running text usually ends a sentence or continues in lower case. A table cell does neither."""
    prose_line_count = sum(
        has_sentence_end(text) or following[:1].islower()
        for text, following in zip(texts, [*texts[1:], ""], strict=True)
    )
    word_count = statistics.median(len(text.split()) for text in texts)
    return word_count >= _MIN_PROSE_WORDS and prose_line_count * 2 >= len(texts)


def _merge_wrapped_rows(grid: list[_Row]) -> list[_Row]:
    merged = grid[:1]
    for row in grid[1:]:
        cells = list(filter(None, row))
        if len(cells) == 1 or (not row[0] and all(cell[0].text[0].islower() for cell in cells)):
            merged[-1] = [previous + lines for previous, lines in zip(merged[-1], row, strict=True)]
        else:
            merged.append(row)
    return merged


def _convert_cell(lines: list[Line]) -> Cell:
    text = " ".join(remove_line_end_hyphens("\n".join(line.text for line in lines)).split())
    return Cell(text, is_header=bool(lines) and all(line.is_bold for line in lines))

"""Converts a grid of cells to rows with column names. Every format's tables pass through here."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from headhunter_tf.retrieval.corpus.blocks import Block, Kind, create_row

_SAMPLE_ROW_COUNT = 100
_MAX_COLUMNS = 1_000  # bounds the expansion of a column span
_MAX_COLUMN_NAME_WORDS = 10
_QUANTITY = re.compile(r"[-+−$€£¥ ]*\d[\d.,:/ -]*(%|[$€£¥]|[^\W\d]{1,7})?")
_BOOLEAN = re.compile(r"yes|no|true|false|[✓✔✅✗✘❌☐☒]\ufe0f?", re.IGNORECASE)
_MAX_SINGLE_COLUMN_NAME_WORDS = 2
_YEAR = re.compile(r"(19|20)\d\d")


class Cell(NamedTuple):
    text: str
    is_header: bool = False
    column_span: int = 1
    row_span: int = 1


_GridRow = tuple[int, list[Cell]]  # the row's `Block.number`, and its cells


def convert_grid(rows: Iterable[_GridRow], unit: str = "", *, assume_header: bool = False) -> Iterator[Block]:
    """Yields a block for each row below the header, which is inferred if no cells are marked as one.

    Two columns of text are keys and values, unless `assume_header` says that the format normally has a header.
    `unit` is the `Block.unit` of the row numbers.
    """
    for table in _split_tables(_expand_spans(rows)):
        sample = list(itertools.islice(table, _SAMPLE_ROW_COUNT))
        width = max(_count_values(cells) for _, cells in sample)
        # Titles and notes above the header have a single value.
        while width > 1 and _count_values(sample[0][1]) == 1:
            number, cells = sample.pop(0)
            yield Block(Kind.PARAGRAPH, next(cell.text for cell in cells if cell.text), number, unit)
        yield Block(Kind.CAPTION, "", sample[0][0], unit)
        header_count = _count_header_rows([cells for _, cells in sample], assume_header)
        columns = itertools.zip_longest(*(cells for _, cells in sample[:header_count]), fillvalue=Cell(""))
        names = [" ".join(dict.fromkeys(cell.text for cell in column)).strip() for column in columns]
        for number, cells in itertools.chain(sample[header_count:], table):
            texts = [cell.text for cell in cells]
            if cells[0].column_span >= width > 1 and _count_values(cells) == 1:  # the title of a group of rows
                yield Block(Kind.CAPTION, texts[0], number, unit)
            elif not names and width == len(texts) == 2 and texts[1]:
                yield create_row(texts[:1], texts[1:], number, unit)
            elif texts != names:  # a header may be repeated on each page
                yield create_row(names, texts, number, unit)


def is_plausible_header(rows: Sequence[Sequence[str]]) -> bool:
    """Returns whether nothing indicates that the first of `rows` is data instead of column names."""
    names = rows[0]
    has_blank_corner = len(names) == 2 and not names[0]
    if len(rows) < 2 or sum(map(bool, names)) < (1 if has_blank_corner else min(len(names), 2)):
        return False
    for index, name in enumerate(names):
        values = [row[index] for row in rows[1:] if index < len(row) and row != names]
        word_count = len(name.split())
        is_sentence = word_count > _MAX_COLUMN_NAME_WORDS or (word_count > 2 and name.endswith((".", "!")))
        is_year_label = _YEAR.fullmatch(name) and not all(map(_YEAR.fullmatch, values))
        if is_sentence or (name and name in values) or (_QUANTITY.fullmatch(name) and not is_year_label):
            return False
    return True


def _count_values(cells: list[Cell]) -> int:
    """Counts the non-empty cells, and a merged cell once."""
    return len({id(cell) for cell in cells if cell.text})


def _split_tables(rows: Iterable[_GridRow]) -> Iterator[Iterator[_GridRow]]:
    """Drops blank rows. After one, a plausible header whose next row has a quantity starts a new table."""

    def iter_indexed_rows() -> Iterator[tuple[int, _GridRow]]:
        table_index = 0
        for is_blank, group in itertools.groupby(rows, lambda row: not _count_values(row[1])):
            if not is_blank:
                head = list(itertools.islice(group, 4))
                table_index += _has_label_above_number([cells for _, cells in head if _count_values(cells) > 1])
                yield from ((table_index, row) for row in itertools.chain(head, group))

    for _, table in itertools.groupby(iter_indexed_rows(), lambda entry: entry[0]):
        yield (row for _, row in table)


def _has_label_above_number(rows: list[list[Cell]]) -> bool:
    texts = [[cell.text for cell in cells] for cells in rows]
    return len(rows) > 1 and is_plausible_header(texts) and any(map(_QUANTITY.fullmatch, texts[1]))


def _count_header_rows(rows: list[list[Cell]], assume_header: bool) -> int:
    def has_only_header_cells(cells: list[Cell]) -> bool:
        return all(cell.is_header or not cell.text for cell in cells)

    def is_header_row(cells: list[Cell]) -> bool:
        return has_only_header_cells(cells) and (len(cells) == 1 or _count_values(cells) > 1 or not cells[0].text)

    marked_count = len(list(itertools.takewhile(is_header_row, rows)))
    if 0 < marked_count < len(rows):
        return marked_count
    texts = [[cell.text for cell in cells] for cells in rows]
    if not is_plausible_header(texts) or any(cell.is_header for cell in rows[0]):
        return 0
    if len(rows) > 2 and any(cell.column_span > 1 for cell in rows[0]) and is_plausible_header(texts[1:]):
        return 2  # the second row names the columns below a merged cell
    columns = [column for column in itertools.zip_longest(*texts, fillvalue="") if any(column)]
    if any(
        _has_label_above_matching_values(column, pattern) for column in columns for pattern in (_QUANTITY, _BOOLEAN)
    ):
        return 1
    if len(columns) == 1 and len(columns[0][0].split()) > _MAX_SINGLE_COLUMN_NAME_WORDS:
        return 0  # a list of facts
    if len(columns) == 2 and _has_keys_and_values(*columns):
        return 0
    is_capitalized = not any(text[:1].islower() for text in texts[0])
    is_unlike_key_value_table = len(rows[0]) > 2 or all(row[0][:1].islower() for row in texts[1:])
    return int(assume_header or (is_capitalized and is_unlike_key_value_table))


def _has_label_above_matching_values(column: Sequence[str], pattern: re.Pattern[str]) -> bool:
    values = list(filter(None, column[1:]))
    return bool(values) and all(map(pattern.fullmatch, values)) and not _BOOLEAN.fullmatch(column[0])


def _has_keys_and_values(keys: Sequence[str], values: Sequence[str]) -> bool:
    """Returns whether every key ends in a colon, or some but under half of `values` are quantities."""
    quantity_count = sum(bool(_QUANTITY.fullmatch(value)) for value in values)
    return all(key.endswith(":") for key in keys) or 0 < quantity_count * 2 < len(values)


def _expand_spans(rows: Iterable[_GridRow]) -> Iterator[_GridRow]:
    """Repeats a merged cell at each position that it covers."""
    previous_row: list[Cell] = []
    for number, cells in rows:
        row: list[Cell] = []
        # One object per merged cell, because `_count_values` counts by identity.
        continued = {id(cell): cell._replace(row_span=cell.row_span - 1) for cell in previous_row if cell.row_span > 1}
        inherited = {index: continued[id(cell)] for index, cell in enumerate(previous_row) if cell.row_span > 1}
        for cell in cells:
            while len(row) in inherited:
                row.append(inherited[len(row)])
            row += [cell] * max(1, min(cell.column_span, _MAX_COLUMNS - len(row)))
        row += [inherited.get(index, Cell("")) for index in range(len(row), max(inherited, default=-1) + 1)]
        yield number, row
        previous_row = row

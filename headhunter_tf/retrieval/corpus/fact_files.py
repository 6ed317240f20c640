"""Reads files with one fact per record (lines, JSON, tables, the OMCS dump), and detects prose and general tables."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from absl import logging

from headhunter_tf.data import tables
from headhunter_tf.data.json_records import read_json_records
from headhunter_tf.data.tables import Header, Row
from headhunter_tf.data.text import NumberedLine, read_lines
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus import triples
from headhunter_tf.retrieval.corpus.blocks import Block
from headhunter_tf.retrieval.corpus.fact_columns import find_label_columns, infer_fact_columns
from headhunter_tf.retrieval.corpus.formats.grids import Cell, convert_grid, is_plausible_header
from headhunter_tf.retrieval.corpus.formats.plain_text import is_prose, parse_plain_text

_TEXT_COLUMN_NAMES = ("text", "sentence", "fact", "generic sentence")  # the last is GenericsKB's
_MAX_TITLE_LINES = 10
_OMCS_COLUMNS = {"id", "text", "creator_id", "language_id"}
_ZERO_OR_FALSE = re.compile(r"[-+]?(0+[.,]?|0*[.,]0+)(e[-+]?\d+)?|-1|false|f|no|n|negative|incorrect", re.IGNORECASE)
_FALSE_WORD = re.compile("false|incorrect", re.IGNORECASE)
_QUOTED_TEXT = re.compile(r'"((?:[^"]|"")*)"')
_TSV_CELL = re.compile(r'("(?:[^"]|"")*+"|[^\t]*)\t')
_JSON_START = re.compile(r'\s*(\[\s*(["{]|$)|\{\s*")')


@dataclass(frozen=True)
class FactLines:
    """The content of a file with one fact per record, as opposed to a document's blocks."""

    lines: Iterator[NumberedLine]


def read_json_facts(path: str) -> Iterator[NumberedLine]:
    """Reads a JSON list or JSON Lines, of strings or of objects with a text, sentence or fact key."""
    for line_number, value in read_json_records(path):
        if isinstance(value, dict) and (index := _find_text_column(list(value), path, line_number)) is not None:
            value = list(value.values())[index]
        if not isinstance(value, str | None):
            cause = 'a fact must be a string, or an object with a string under "text", "sentence" or "fact"'
            raise HeadhunterError(cause, file=path, line=line_number)
        yield line_number, value or ""


def read_text_file(path: str, *, is_table: bool) -> FactLines | Iterator[Block]:
    """Detects the file's format from its first lines. `is_table` means that its extension is .csv or .tsv."""
    remaining_lines = read_lines(path)
    head = list(itertools.islice(remaining_lines, tables.MAX_HEADER_ROW))
    lines = itertools.chain(head, remaining_lines)
    sample_lines = {number: line for number, line in head if line.strip()}
    if not is_table and _JSON_START.match(next(iter(sample_lines.values()), "")):
        return FactLines(read_json_facts(path))
    if header := _find_text_header(sample_lines, path, is_table):
        body = itertools.islice(lines, header.line_number, None)
        rows = tables.parse_rows(body, header.delimiter, path, header.line_number)
        if not set(header.names) >= _OMCS_COLUMNS:
            return FactLines(_read_text_column(header, rows, path))
        if header.delimiter == "\t" and '"' not in sample_lines[header.line_number]:
            # The published dump uses no quoting, and contains unbalanced quotation marks.
            rows = ((number, line.split("\t")) for number, line in body)
        return FactLines(_read_english_omcs_rows(header, rows, path))
    for delimiter in "\t;," if is_table else "\t":
        rows = ((number, _split_data_line(line, delimiter)) for number, line in sample_lines.items())
        multicolumn_rows = [(number, cells) for number, cells in rows if _count_nonblank(cells) > 1]
        if len(multicolumn_rows) > len(sample_lines) / 2:
            header_line, indices = infer_fact_columns(multicolumn_rows, delimiter)
            rows = _parse_data_rows(lines, delimiter, path, header_line)
            if indices:
                return FactLines(_read_inferred_columns(multicolumn_rows, rows, header_line, indices, path))
            if is_table or len(multicolumn_rows) > 1:
                return _read_general_table(multicolumn_rows, rows, path, is_table=is_table)
    if not is_table and is_prose(head):
        return parse_plain_text(lines)
    return FactLines((number, _unquote_text(line)) for number, line in lines)


def _find_text_header(lines: dict[int, str], path: str, is_table: bool) -> Header | None:
    """Returns the header that names a text column, with its names stripped. Only a table may have title lines."""
    candidate_lines = list(lines.items())[: _MAX_TITLE_LINES + 1 if is_table else 1]

    def is_header(candidate: Header) -> bool:
        line_number, names, delimiter = candidate
        if len(names) == 1 and not (is_table and delimiter == ","):
            return False  # Only a table may have a single column, and it is then parsed with commas.
        if not is_table and delimiter != "\t" and f"{delimiter} " in lines[line_number]:
            return False  # "In short, fact" is a sentence.
        rows_above = (tables.split_line(line, delimiter) for number, line in candidate_lines if number < line_number)
        max_width_above = max(map(_count_nonblank, rows_above), default=0)
        if max_width_above > 1 and _count_nonblank(names) <= max_width_above:
            return False  # A "fact" cell below an equally wide row is data.
        return _find_text_column(names, path, line_number) is not None

    # One pass per delimiter, commas last: otherwise the title "Facts" would be a single-column header.
    for delimiter in "\t;,":
        if header := tables.find_header(candidate_lines, delimiter, is_header):
            return header._replace(names=[name.strip() for name in header.names])
    return None


def _find_text_column(names: list[str], path: str, line_number: int) -> int | None:
    keys = [name.strip().lower().removesuffix("s") for name in names]
    indices = [index for index, key in enumerate(keys) if key in _TEXT_COLUMN_NAMES]
    if len(indices) > 1:
        cause = f"the facts could be in any of {', '.join(names[index].strip() for index in indices)}"
        raise HeadhunterError(cause, file=path, line=line_number, hint="Rename all but one.")
    return indices[0] if indices else None


def _read_text_column(header: Header, rows: Iterator[Row], path: str) -> Iterator[NumberedLine]:
    index = _find_text_column(header.names, path, header.line_number)
    assert index is not None
    rows = tables.check_row_widths(header, rows, path)
    # Beside a sentence, 0 or "negative" may be a class such as its sentiment, so only these words deny it.
    for line_number, cells in _skip_false_rows(rows, find_label_columns(header.names), _FALSE_WORD, path):
        if len(cells) > index and cells[index].strip() != header.names[index]:  # skips repeated headers
            yield line_number, cells[index]


def _skip_false_rows(
    rows: Iterator[Row], label_indices: list[int], false_label: re.Pattern, path: str
) -> Iterator[Row]:
    false_count = 0
    for line_number, cells in rows:
        if any(index < len(cells) and false_label.fullmatch(cells[index].strip()) for index in label_indices):
            false_count += 1
        else:
            yield line_number, cells
    if false_count:
        logging.warning("%s: skipped %d rows that are labelled false", path, false_count)


def _read_english_omcs_rows(header: Header, rows: Iterator[Row], path: str) -> Iterator[NumberedLine]:
    # The dump's malformed lines and its footer have no language_id, so they are skipped too.
    text_index, language_index = header.names.index("text"), header.names.index("language_id")
    skipped_count = 0
    for line_number, cells in rows:
        if len(cells) > max(text_index, language_index) and cells[language_index].strip().lower() == "en":
            yield line_number, cells[text_index]
        else:
            skipped_count += 1
    logging.info("%s: skipped %d lines whose language_id is not en", path, skipped_count)


def _parse_data_rows(lines: Iterator[NumberedLine], delimiter: str, path: str, header_line: int) -> Iterator[Row]:
    body = itertools.islice(lines, header_line, None)
    if delimiter == "\t":
        return ((number, _split_data_line(line, "\t")) for number, line in body)
    return tables.parse_rows(body, delimiter, path, header_line)


def _read_general_table(sample_rows: list[Row], rows: Iterator[Row], path: str, *, is_table: bool) -> Iterator[Block]:
    """Reads a table that has no single column of facts, such as a price list."""
    if is_table:
        header = Header(*sample_rows[0])
        if not is_plausible_header([cells for _, cells in sample_rows]):
            cause = "the table has several columns, and no header that names them"
            hint = (
                "Name each column. Name a column of facts text, sentence or fact, and triples head, relation and tail."
            )
            raise HeadhunterError(cause, file=path, line=header.line_number, hint=hint)
        rows = tables.check_row_widths(header, rows, path)
    # "sep=," is Excel's declaration of the delimiter.
    grid_rows = (
        (number, [Cell(" ".join(text.split())) for text in cells])
        for number, cells in rows
        if number > 1 or cells[:1] != ["sep="]
    )
    return convert_grid(grid_rows, assume_header=is_table)


def _read_inferred_columns(
    sample_rows: list[Row], rows: Iterator[Row], header_line: int, indices: list[int], path: str
) -> Iterator[NumberedLine]:
    """Reads triples or the single sentence column. `sample_rows` are the first rows that have several cells."""
    first_row_line, is_triple = sample_rows[0][0], len(indices) == 3
    label_indices = find_label_columns(dict(sample_rows).get(header_line)) if is_triple else []
    for line_number, cells in _skip_false_rows(rows, label_indices, _ZERO_OR_FALSE, path):
        values = [cells[index].strip() if index < len(cells) else "" for index in indices]
        if all(values):
            yield line_number, triples.verbalize_triple(*values) if is_triple else values[0]
        elif line_number >= first_row_line and _count_nonblank(cells):
            raise HeadhunterError("the row is missing a required cell", file=path, line=line_number)


def _split_data_line(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":  # TSV dumps contain unbalanced quotation marks, which the csv module would treat as quoting
        return [_unquote_text(cell).strip() for cell in _TSV_CELL.findall(line + "\t")]
    return [cell.strip() for cell in tables.split_line(line, delimiter)]


def _count_nonblank(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _unquote_text(text: str) -> str:
    match = _QUOTED_TEXT.fullmatch(text.strip()) if '"' in text else None
    return match[1].replace('""', '"') if match else text

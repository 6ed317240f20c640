"""Reads the rows of Excel workbooks and Parquet files."""

import contextlib
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from headhunter_tf.data import question_tables, tables
from headhunter_tf.data.cells import UnreadableCell
from headhunter_tf.data.column_mapping import ColumnMapping
from headhunter_tf.errors import HeadhunterError
from headhunter_tf.storage import paths

MAX_UNZIPPED_BYTES = 1 << 30

_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z\d:]+)"')
# A quoted or escaped literal, such as a unit; a currency with its locale; or a space as wide as a character.
_FORMAT_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*\]|_.')
_AFFIX = r'(?:"[^"]*"|\\.|\[\$[^]]*\]|_.|[%$€£¥ ])*'
_NUMBER_FORMAT = re.compile(rf"({_AFFIX})(#,##|#*)(0+)(?:\.(0+))?({_AFFIX})")


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: Iterator[tuple[int, list[Any]]]  # 1-based row number, displayed cells
    merged_ranges: list[Any]  # openpyxl's CellRange


def read_zip_file(path: str) -> bytes:
    """Returns the content of an XLSX, DOCX or PPTX file, if its members total at most `MAX_UNZIPPED_BYTES`."""
    content = paths.read_bytes(path)
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_UNZIPPED_BYTES:
        raise HeadhunterError(f"the unzipped size exceeds {MAX_UNZIPPED_BYTES >> 30} GiB", file=path)
    return content


def read_sheets(path: str) -> Iterator[Sheet]:
    """Yields each visible sheet of a workbook."""
    from openpyxl.worksheet.cell_range import CellRange

    content = read_zip_file(path)
    for sheet in _load_workbook(content, data_only=False).worksheets:
        if sheet.sheet_state == "visible":
            with sheet._get_source() as source:  # openpyxl ignores merged cells in read-only mode
                merged_ranges = [CellRange(bounds.decode()) for bounds in _MERGED_RANGE.findall(source.read())]
            yield Sheet(sheet.title, _iter_formatted_rows(sheet, content), merged_ranges)


def read_parquet(path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (1-based row number, record) for each row."""
    import pyarrow.parquet

    with paths.open_for_reading(path) as stream, wrap_parser_errors(path, "a Parquet file"):
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(batch_size=1024, use_threads=False)
        yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)


def read_workbook(path: str, mapping: ColumnMapping) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields (1-based row number, record) from the only visible sheet that has a question header."""
    with wrap_parser_errors(path, "an .xlsx workbook"):
        content = read_zip_file(path)
        records_by_sheet = {}
        first_head: list[tables.Row] = []
        for sheet in _load_workbook(content, data_only=False).worksheets:
            rows = _iter_formatted_rows(sheet, content) if sheet.sheet_state == "visible" else iter(())
            head = list(itertools.islice(rows, tables.MAX_HEADER_ROW))
            first_head = first_head or head
            if header := question_tables.find_sheet_header(head, mapping):
                body = tables.check_row_widths(header, itertools.chain(head[header.line_number :], rows), path)
                records_by_sheet[sheet.title] = question_tables.iter_question_records(header, body, path, mapping)
        if not records_by_sheet:
            raise question_tables.create_missing_header_error(first_head, path, mapping)
        if len(records_by_sheet) > 1:
            cause = f"several sheets contain questions: {', '.join(records_by_sheet)}"
            raise HeadhunterError(cause, file=path, hint="Save each sheet as a separate file.")
        yield from records_by_sheet.popitem()[1]


@contextlib.contextmanager
def wrap_parser_errors(path: str, format_name: str) -> Iterator[None]:
    try:
        yield
    except HeadhunterError:
        raise
    except Exception as error:  # the parsers propagate arbitrary exceptions from their dependencies
        raise HeadhunterError(f"cannot be read as {format_name}: {error}", file=path) from error


def _load_workbook(content: bytes, *, data_only: bool) -> Any:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles and extensions, which are unused
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some writers store wrong dimensions, which would truncate the sheet
    return workbook


def _iter_formatted_rows(sheet: Any, content: bytes) -> Iterator[tuple[int, list[Any]]]:
    # openpyxl loads formulas or their cached results, never both, and a missing result looks like an empty cell.
    result_rows = None
    for row_number, cells in enumerate(sheet.iter_rows(), 1):
        values = [_format_cell(cell) for cell in cells]
        if formula_indices := [index for index, cell in enumerate(cells) if cell.data_type == "f"]:
            result_rows = result_rows or enumerate(_load_workbook(content, data_only=True)[sheet.title].iter_rows(), 1)
            results = next(row for number, row in result_rows if number == row_number)
            for index in formula_indices:
                is_cached = results[index].value is not None or results[index].data_type == "str"
                values[index] = _format_cell(results[index]) if is_cached else UnreadableCell("an unevaluated formula")
        yield row_number, values


def _format_cell(cell: Any) -> str | UnreadableCell | None:
    """Returns the text that Excel displays for `cell`."""
    value = cell.value
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return UnreadableCell("a date or time, whose original text Excel does not store", value)
    number_format = cell.number_format.split(";")[0]
    if number_format in ("General", "@"):
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    if not (match := _NUMBER_FORMAT.fullmatch(number_format)):
        return UnreadableCell(f"a number in the unsupported format {cell.number_format}", value)
    prefix, grouping, digits, decimals, suffix = match.groups("")
    number = Decimal(f"{value:.15g}") * (100 if "%" in _FORMAT_LITERAL.sub("", suffix) else 1)
    rounded = abs(number).scaleb(len(decimals)).to_integral_value(ROUND_HALF_UP).scaleb(-len(decimals))
    width = len(digits) + (len(decimals) + 1 if decimals else 0)
    text = format(rounded, f"0{width}{',' if ',' in grouping else ''}.{len(decimals)}f")
    return ("-" if number < 0 else "") + _FORMAT_LITERAL.sub(r"\1\2\3", prefix + text + suffix)

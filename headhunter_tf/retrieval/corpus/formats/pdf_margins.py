"""Removes running headers, footers, page numbers and watermarks from PDF pages."""

import dataclasses
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headhunter_tf.retrieval.corpus.formats.pdf_lines import Line, Page, is_same_baseline
from headhunter_tf.retrieval.corpus.formats.plain_text import is_label
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end

_NEIGHBOUR_COUNT = 2  # on each side, because odd and even pages may have different headers
_MARGIN_SHARE = 0.15  # of the page height, at the top and at the bottom
_OUTER_MARGIN_SHARE = 0.07
_MAX_MARGIN_ROWS = 3
_MIN_BODY_DISTANCE = 1.8  # between baselines, relative to the font size
_MAX_ROW_DISTANCE_RATIO = 1.5  # between consecutive baseline distances in a table
_MAX_POSITION_ERROR = 3  # in points
_PAGE_NUMBER = re.compile(
    r"[-–— ]*((page|seite|página|p\.) *)?(\d{1,5}|[ivx]{1,5})( *(of|von|de|/) *\d+)?[-–— ]*", re.IGNORECASE
)
_NUMBER = re.compile(r"(\d{1,9})")

_Row = list[Line]  # the lines on one baseline


class _PageMargins(NamedTuple):
    page: Page
    rows: list[_Row]


def remove_margin_text(pages: Iterable[Page]) -> Iterator[Page]:
    """Only a page and its neighbours are held in memory."""
    padding = [None] * _NEIGHBOUR_COUNT
    entries = itertools.chain(padding, (_PageMargins(page, _find_margin_rows(page)) for page in pages), padding)
    window = list(itertools.islice(entries, 2 * _NEIGHBOUR_COUNT))
    for entry in entries:
        window = [*window[-2 * _NEIGHBOUR_COUNT :], entry]
        current = window[_NEIGHBOUR_COUNT]
        assert current is not None
        yield _remove_margin_rows(current, [other for other in window if other and other is not current])


def _remove_margin_rows(margins: _PageMargins, neighbours: list[_PageMargins]) -> Page:
    """A header that differs on each page may be content, so it moves to `Page.floating_texts`."""
    page = margins.page
    other_lines = [line for other in neighbours for row in other.rows for line in row]
    other_floating_texts = {text for other in neighbours for text in other.page.floating_texts}
    floating_texts = [text for text in page.floating_texts if text not in other_floating_texts]
    body_size = statistics.median_low([line.font_size for line in page.lines] or [0])
    removed_lines: set[Line] = set()
    for row in margins.rows:
        first_line = row[0]
        is_heading = first_line.font_size > body_size + 1
        aligned_lines = [other for other in other_lines if abs(other.bottom - first_line.bottom) <= _MAX_POSITION_ERROR]
        is_outermost = min(first_line.bottom, page.height - first_line.bottom) < _OUTER_MARGIN_SHARE * page.height
        if (len(row) == 1 and _PAGE_NUMBER.fullmatch(first_line.text)) or any(
            _is_repetition(line, other, is_heading) for line in row for other in aligned_lines
        ):
            removed_lines.update(row)
        elif aligned_lines and is_outermost and is_label(first_line.text) and not (is_heading or first_line.is_bold):
            removed_lines.update(row)
            floating_texts.append(" ".join(line.text for line in row))
    lines = [line for line in page.lines if line not in removed_lines]
    return dataclasses.replace(page, lines=lines, floating_texts=floating_texts)


def _find_margin_rows(page: Page) -> list[_Row]:
    rows: list[_Row] = []
    for line in sorted(page.lines, key=lambda line: -line.bottom):
        if not (rows and is_same_baseline(rows[-1][0], line)):
            rows.append([])
        rows[-1].append(line)
    margin_rows = []
    for ordered_rows, edge in ((rows, page.height), (rows[::-1], 0)):
        margin_rows += ordered_rows[: _count_margin_rows(ordered_rows, edge, page.height)]
    return margin_rows


def _count_margin_rows(rows: list[_Row], edge: float, page_height: float) -> int:
    """Counts the first `rows` that a gap separates from the body. `rows` are ordered by distance from `edge`."""
    distances = [abs(row[0].bottom - other[0].bottom) for row, other in itertools.pairwise(rows)]
    for index, distance in enumerate(distances[:_MAX_MARGIN_ROWS]):
        row = rows[index]
        is_evenly_spaced = distance < _MAX_ROW_DISTANCE_RATIO * max(distances[index + 1 : index + 4], default=0)
        is_table_row = len(row) > 1 and len(rows[index + 1]) > 1 and is_evenly_spaced
        if is_table_row or abs(row[0].bottom - edge) > _MARGIN_SHARE * page_height:
            break
        if distance > _MIN_BODY_DISTANCE * row[0].font_size:
            return index + 1
    # Without a gap, only a line that includes its page number is a candidate.
    if not distances or len(rows[0]) > 1 or abs(rows[0][0].bottom - edge) > _MARGIN_SHARE * page_height:
        return 0
    line = rows[0][0]
    return int(is_label(line.text) and str(line.page_number) in _NUMBER.findall(line.text))


def _is_repetition(line: Line, other: Line, is_heading: bool) -> bool:
    """Returns whether two lines have the same text, apart from a number that counts pages."""
    parts, other_parts = _NUMBER.split(line.text), _NUMBER.split(other.text)
    if parts[::2] != other_parts[::2]:
        return False
    differences = {int(number) - int(other) for number, other in zip(parts[1::2], other_parts[1::2], strict=True)}
    has_page_number = not (is_heading or has_sentence_end(line.text))
    return differences <= {0, (line.page_number - other.page_number) * has_page_number}

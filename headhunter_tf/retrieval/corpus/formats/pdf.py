"""Infers the headings, paragraphs, lists and tables of a PDF from the positions and fonts of its lines."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headhunter_tf.retrieval.corpus.blocks import BULLET_MARKER, Block, Kind
from headhunter_tf.retrieval.corpus.formats.grids import convert_grid
from headhunter_tf.retrieval.corpus.formats.hyphens import remove_line_end_hyphens
from headhunter_tf.retrieval.corpus.formats.pdf_lines import Line, Page, is_next_line, read_pages
from headhunter_tf.retrieval.corpus.formats.pdf_margins import remove_margin_text
from headhunter_tf.retrieval.corpus.formats.pdf_tables import TableRow, arrange_lines
from headhunter_tf.retrieval.corpus.formats.plain_text import LIST_MARKER, get_list_marker, is_label
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end

_UNIT = "page "
_SAMPLE_PAGE_COUNT = 5  # read ahead to find the font size of the body and of the title
_MIN_HEADING_SIZE = 1.12  # this and the next are relative to the font size of the body
_MAX_FOOTNOTE_SIZE = 0.88
_FOOTNOTE_PAGE_SHARE = 0.25
_MAX_LINE_DISTANCE = 2.6  # between the baselines of one paragraph, relative to the font size
_MAX_LIST_INDENT = 6  # relative to the font size
_WRAP_TOLERANCE_CHARS = 5
_MIN_FULL_LINE_WORDS = 4
_MAX_PARAGRAPH_LINES = 1_000  # bounds memory use on text without punctuation


class _StyledLine(NamedTuple):
    line: Line
    heading_level: int = 0  # 0 if the line is not a heading
    free_chars: float = math.inf  # how many more characters would fit before the right edge of the column
    is_footnote: bool = False


def read_pdf(path: str) -> Iterator[Block]:
    elements = _iter_elements(remove_margin_text(read_pages(path)))
    # A table continues on the next page if it has as many columns there.
    for column_count, group in itertools.groupby(elements, lambda item: isinstance(item, TableRow) and len(item.cells)):
        if column_count:
            yield Block(Kind.CAPTION, "", 0, _UNIT)
            yield from convert_grid((row for row in group if isinstance(row, TableRow)), _UNIT)
        else:
            yield from _convert_paragraphs(_group_paragraphs(line for line in group if isinstance(line, _StyledLine)))


def _iter_elements(pages: Iterator[Page]) -> Iterator[_StyledLine | TableRow]:
    sample = list(itertools.islice(pages, _SAMPLE_PAGE_COUNT))
    sample_lines = [line for page in sample for line in page.lines]
    title_size = max((line.font_size for line in sample_lines), default=0)
    char_count_by_size = _count_characters(sample_lines)
    for page in itertools.chain(sample, pages):
        char_count_by_size.update(_count_characters(page.lines))
        body_size = max(char_count_by_size, key=char_count_by_size.__getitem__, default=0)
        items = list(arrange_lines(page.lines))
        lines = [item for item in items if isinstance(item, Line)]
        right_edges: dict[int, float] = collections.defaultdict(float)
        for line in lines:
            right_edges[round(line.left)] = max(right_edges[round(line.left)], line.right)
        has_sentences = any(has_sentence_end(line.text) or ". " in line.text for line in lines)
        for item in items:
            if isinstance(item, TableRow):
                yield item
                continue
            edge = max(right for left, right in right_edges.items() if abs(left - item.left) <= 3 * item.font_size + 1)
            is_long = len(item.text.split()) >= _MIN_FULL_LINE_WORDS or not item.text.isascii()
            char_width = max(item.right - item.left, 1) / len(item.text)
            free_chars = (edge - item.right) / char_width if has_sentences and is_long else math.inf
            is_footnote = (
                item.font_size < _MAX_FOOTNOTE_SIZE * body_size and item.bottom < _FOOTNOTE_PAGE_SHARE * page.height
            )
            yield _StyledLine(item, _get_heading_level(item, body_size, title_size), free_chars, is_footnote)
        for text in page.floating_texts:
            yield _StyledLine(Line(text, page.number), is_footnote=True)


def _count_characters(lines: list[Line]) -> collections.Counter[float]:
    counts = collections.Counter[float]()
    for line in lines:
        counts[line.font_size] += len(line.text)
    return counts


def _get_heading_level(line: Line, body_size: float, title_size: float) -> int:
    is_large = line.font_size >= _MIN_HEADING_SIZE * body_size and not line.text.endswith(".")
    is_emphasized = line.is_bold and line.font_size >= body_size and (is_label(line.text) or line.text.endswith("?"))
    return 1 + max(0, math.ceil(title_size - line.font_size)) + (not is_large) if is_large or is_emphasized else 0


def _group_paragraphs(lines: Iterable[_StyledLine]) -> Iterator[list[_StyledLine]]:
    """Footnotes are deferred until the paragraph that they interrupt ends."""
    paragraph: list[_StyledLine] = []
    footnotes: list[_StyledLine] = []
    for line in lines:
        if line.is_footnote and paragraph:
            footnotes.append(line._replace(is_footnote=False))
            continue
        if paragraph and (len(paragraph) >= _MAX_PARAGRAPH_LINES or not _continues_paragraph(paragraph, line)):
            yield paragraph
            yield from _group_paragraphs(footnotes)
            paragraph, footnotes = [], []
        paragraph.append(line)
    if paragraph:
        yield paragraph
        yield from _group_paragraphs(footnotes)


def _continues_paragraph(paragraph: list[_StyledLine], current: _StyledLine) -> bool:
    first, previous = paragraph[0], paragraph[-1]
    before, after = previous.line, current.line
    is_below = before.page_number == after.page_number and before.bottom > after.bottom
    is_adjacent = is_next_line(before, after)
    is_full = previous.free_chars < len(after.text.split()[0]) + _WRAP_TOLERANCE_CHARS
    is_resized = abs(before.font_size - after.font_size) > 1
    if is_resized and (first.heading_level or current.heading_level):
        return False
    if first.heading_level and (current.heading_level or not after.text[0].islower()):
        return is_adjacent and first.heading_level == current.heading_level
    is_open = not (has_sentence_end(before.text) or before.text.endswith(":"))
    if marker := LIST_MARKER.match(after.text):  # "no more than\n25. Further members" is one paragraph
        return bool(marker[1]) and is_open and is_full and is_adjacent and not LIST_MARKER.match(first.line.text)
    if is_open and (after.text[0].islower() or before.text.endswith(("-", ","))):
        return True
    if current.heading_level or not is_full or is_resized:
        return False
    if is_open and not (is_adjacent and LIST_MARKER.match(first.line.text) and after.left <= first.line.left):
        return not is_below or before.bottom - after.bottom < _MAX_LINE_DISTANCE * after.font_size
    is_indented = after.left > before.left + after.font_size / 2
    return is_adjacent and (after.left > first.line.left if LIST_MARKER.match(first.line.text) else not is_indented)


def _convert_paragraphs(paragraphs: Iterable[list[_StyledLine]]) -> Iterator[Block]:
    """Indented paragraphs after a colon are list items, because some writers draw bullets as shapes."""
    list_left = math.inf
    for paragraph in paragraphs:
        block, first_line = _convert_paragraph(paragraph), paragraph[0].line
        indent = (first_line.left - list_left) / max(first_line.font_size, 1)
        if block.kind is Kind.PARAGRAPH and 0.5 < indent < _MAX_LIST_INDENT and not block.text.endswith(":"):
            block = dataclasses.replace(block, kind=Kind.ITEM, marker=BULLET_MARKER)
        else:
            list_left = paragraph[-1].line.left if block.text.endswith(":") else math.inf
        yield block


def _convert_paragraph(paragraph: list[_StyledLine]) -> Block:
    first, lines = paragraph[0], [styled.line for styled in paragraph]
    texts = remove_line_end_hyphens("\n".join(line.text for line in lines)).split("\n")
    # In a block, a newline marks the start of the next page.
    separators = ("\n" * (after.page_number - before.page_number) or " " for before, after in itertools.pairwise(lines))
    text = "".join(text + separator for text, separator in zip(texts, [*separators, ""], strict=True))
    if all(styled.heading_level for styled in paragraph):
        return Block(Kind.HEADING, text, first.line.page_number, _UNIT, first.heading_level)
    if marker := LIST_MARKER.match(text):
        return Block(Kind.ITEM, text[marker.end() :], first.line.page_number, _UNIT, marker=get_list_marker(marker))
    return Block(Kind.PARAGRAPH, text, first.line.page_number, _UNIT)

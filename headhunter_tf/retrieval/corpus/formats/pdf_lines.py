"""Extracts the text lines of each PDF page with pdfminer.six.

Lines stay in drawing order, which is the reading order for most writers. pdfminer's own layout analysis interleaves
columns that have headings, and joins table cells.
"""

import itertools
import re
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from absl import logging
from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTFigure, LTPage
from pdfminer.pdfdocument import PDFDocument, PDFPasswordIncorrect
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.formats.plain_text import LIST_MARKER
from headhunter_tf.retrieval.corpus.formats.superscripts import render_superscript
from headhunter_tf.storage import paths

_CACHED_PAGE_COUNT = 50
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st", "\n": " "})
_UNMAPPED_GLYPH = re.compile(r"\(cid:(\d+)\)")
_BULLET_CODE = "127"  # a bullet in WinAnsiEncoding, which pdfminer does not map
_BOLD_FONT = re.compile(r"bold|black|cmbx|-medi$", re.IGNORECASE)
# These are relative to the font size.
_MAX_SUPERSCRIPT_SIZE = 0.9
_MIN_SUPERSCRIPT_RISE = 0.2
_MAX_RISE = 0.58
_MIN_WORD_GAP = 0.15
_MIN_CELL_GAP = 0.9
_MAX_LINE_DISTANCE = 1.6


class _Glyph(NamedTuple):
    text: str
    character: LTChar


@dataclass(slots=True, eq=False)
class Line:
    text: str
    page_number: int
    left: float = 0  # in points, from the bottom left of the page
    right: float = 0
    bottom: float = 0
    font_size: float = 0
    is_bold: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    number: int
    height: float
    lines: list[Line]
    floating_texts: list[str]  # outside the reading order, such as rotated text


def read_pages(path: str) -> Iterator[Page]:
    unreadable_pages = []
    # The parser seeks often, which is slow in a compressed or remote stream.
    with paths.open_for_reading(path) as source, tempfile.TemporaryFile() as stream:
        shutil.copyfileobj(source, stream)
        for number, layout in enumerate(_iter_layouts(stream), 1):
            characters = list(_iter_characters(layout))
            page = _create_page(number, layout.height, characters)
            unmapped_count = sum(_get_text(character) == "\ufffd" for character in characters)
            if not characters or unmapped_count * 10 > len(characters):
                unreadable_pages.append(number)
            yield page
    if unreadable_pages:
        numbers = ", ".join(map(str, unreadable_pages[:10]))
        logging.warning(
            "%s: pages without readable text (%d): %s; a scan needs OCR first", path, len(unreadable_pages), numbers
        )


def is_same_baseline(line: Line, other: Line) -> bool:
    return abs(line.bottom - other.bottom) <= line.font_size / 3


def is_next_line(upper: Line, lower: Line) -> bool:
    """Returns whether `lower` is directly below `upper`, without the spacing of a new paragraph."""
    is_overlapping = upper.page_number == lower.page_number and lower.left < upper.right and upper.left < lower.right
    return is_overlapping and 0 < upper.bottom - lower.bottom <= _MAX_LINE_DISTANCE * lower.font_size


def _iter_layouts(stream: Any) -> Iterator[LTPage]:
    try:
        document = PDFDocument(PDFParser(stream))
    except PDFPasswordIncorrect as error:
        raise HeadhunterError("the PDF is protected by a password", hint="Save a copy without one.") from error
    pages = PDFPage.create_pages(document)
    while batch := list(itertools.islice(pages, _CACHED_PAGE_COUNT)):
        resources = PDFResourceManager()
        device = PDFPageAggregator(resources)
        for page in batch:
            PDFPageInterpreter(resources, device).process_page(page)
            yield device.get_result()
        # pdfminer's caches are unbounded, and without them it parses an object stream once for each of its objects.
        document._cached_objs.clear()
        document._parsed_objs.clear()


def _iter_characters(container: Any) -> Iterator[LTChar]:
    for item in container:
        if isinstance(item, LTChar):
            yield item
        elif isinstance(item, LTFigure):
            yield from _iter_characters(item)


def _get_text(character: Any) -> str:
    text = character.get_text()
    if len(text) > 1 and (match := _UNMAPPED_GLYPH.fullmatch(text)):
        return "•" if match[1] == _BULLET_CODE else "\ufffd"
    return str(text)


def _create_page(number: int, height: float, characters: list[LTChar]) -> Page:
    horizontal: dict[tuple[str, int, int], LTChar] = {}
    rotated_texts = []
    for character in characters:
        if abs(character.matrix[1]) > abs(character.matrix[0]) / 10:
            rotated_texts.append(_get_text(character))
        else:  # Some writers simulate bold type by drawing each character twice.
            horizontal.setdefault((character.get_text(), round(character.x0), round(character.y0)), character)
    lines = [_create_line(glyphs, number) for glyphs in _group_glyphs(list(horizontal.values()))]
    rotated_text = "".join(rotated_texts).strip()
    return Page(number, height, [line for line in lines if line.text], [rotated_text] if rotated_text else [])


def _group_glyphs(characters: list[LTChar]) -> Iterator[list[_Glyph]]:
    """Starts a new line at a change of baseline, and at a gap that may separate two cells."""
    # TeX draws no spaces. With a writer that does, any other gap separates two cells.
    draws_spaces = sum(character.get_text() == " " for character in characters) * 20 > len(characters)
    glyphs: list[_Glyph] = []
    follows_space = False
    for character in characters:
        text = _get_text(character)
        if not text.strip():
            follows_space = True
            continue
        if glyphs:
            previous = glyphs[-1].character
            font_size = max(character.size, previous.size, 1)
            gap = (character.x0 - previous.x1) / font_size
            max_gap = _MIN_WORD_GAP if draws_spaces and not follows_space else _MIN_CELL_GAP
            is_marker = gap > max_gap and len(glyphs) < 5 and _is_list_marker(glyphs)
            if abs(character.y0 - previous.y0) > _MAX_RISE * font_size or gap < -2 or (gap > max_gap and not is_marker):
                yield glyphs
                glyphs = []
            elif follows_space or gap > _MIN_WORD_GAP:
                glyphs.append(_Glyph(" ", previous))
        glyphs.append(_Glyph(text, character))
        follows_space = False
    if glyphs:
        yield glyphs


def _is_list_marker(glyphs: list[_Glyph]) -> bool:
    return bool(LIST_MARKER.fullmatch("".join(glyph.text for glyph in glyphs) + " "))


def _create_line(glyphs: list[_Glyph], page_number: int) -> Line:
    characters = [glyph.character for glyph in glyphs]
    font_size = statistics.median_high(character.size for character in characters)
    bottom = next(character.y0 for character in characters if character.size == font_size)
    max_size, min_bottom = _MAX_SUPERSCRIPT_SIZE * font_size, bottom + _MIN_SUPERSCRIPT_RISE * font_size

    def is_superscript(glyph: _Glyph) -> bool:
        return glyph.character.size < max_size and glyph.character.y0 > min_bottom

    text = ""
    for is_raised, run in itertools.groupby(glyphs, is_superscript):
        run_text = "".join(glyph.text for glyph in run)
        text += render_superscript(text, run_text) if is_raised else run_text
    is_bold = all(map(_BOLD_FONT.search, {str(character.fontname) for character in characters}))
    left, right = min(character.x0 for character in characters), max(character.x1 for character in characters)
    return Line(text.translate(_LIGATURES).strip(), page_number, left, right, bottom, round(font_size, 1), is_bold)

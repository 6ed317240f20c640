"""Converts the visible slides of a PowerPoint presentation to blocks."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import pptx
from lxml import etree
from openpyxl.utils.datetime import from_excel
from pptx.oxml.ns import qn
from pptx.shapes.group import GroupShape

from headhunter_tf.data.binary_tables import read_zip_file
from headhunter_tf.retrieval.corpus.blocks import BULLET_MARKER, TITLE_LEVEL, Block, Kind, create_row
from headhunter_tf.retrieval.corpus.formats.grids import Cell, convert_grid
from headhunter_tf.retrieval.corpus.formats.superscripts import render_superscript

_UNIT = "slide "
_SLIDE_LEVEL = 2
_FOOTER_TYPES = ("DATE", "FOOTER", "SLIDE_NUMBER")


def read_pptx(path: str) -> Iterator[Block]:
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(read_zip_file(path))).slides, 1):
        if slide.element.get("show") in ("0", "false"):
            continue
        title = slide.shapes.title
        title_text = _extract_text(title.element) if title is not None else ""
        is_cover = number == 1 and title_text and title.placeholder_format.type.name == "CENTER_TITLE"
        # An untitled slide gets a heading too, or it would inherit the title of the previous slide.
        level = TITLE_LEVEL if is_cover else _SLIDE_LEVEL
        yield Block(Kind.HEADING, title_text, number, _UNIT, level)
        yield from _convert_shapes((shape for shape in slide.shapes if shape != title), number)
        for relationship in slide.part.rels.values():
            if relationship.reltype.endswith("/diagramData"):  # SmartArt
                diagram = etree.fromstring(relationship.target_part.blob, etree.XMLParser(resolve_entities=False))
                yield from _convert_paragraphs(diagram, number, is_list=True)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
            yield from _convert_paragraphs(notes.element, number, is_list=False)


def _convert_shapes(shapes: Iterable[Any], number: int) -> Iterator[Block]:
    for shape in _sort_shapes(list(shapes)):
        placeholder_type = shape.placeholder_format.type.name if shape.is_placeholder else None
        if placeholder_type in _FOOTER_TYPES or shape.element.xpath("*/p:cNvPr[@hidden='1']"):
            continue
        if isinstance(shape, GroupShape):
            yield from _convert_shapes(shape.shapes, number)
        elif getattr(shape, "has_table", False):
            yield Block(Kind.CAPTION, "", number, _UNIT)
            yield from convert_grid(((number, cells) for cells in _iter_table_rows(shape.table)), _UNIT)
        elif getattr(shape, "has_chart", False):
            yield from _convert_chart(shape.chart, number)
        else:
            # In the comparison layout, a BODY placeholder of one paragraph is the lead-in of the next placeholder.
            is_list = placeholder_type == "OBJECT" or (placeholder_type == "BODY" and "\n" in shape.text_frame.text)
            yield from _convert_paragraphs(shape.element, number, is_list=is_list)


def _sort_shapes(shapes: list[Any]) -> list[Any]:
    """Sorts by position, but keeps the relative order of placeholders, in which a layout lists each column in turn."""
    placeholders = (shape for shape in shapes if shape.is_placeholder)
    sorted_shapes = sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0))
    return [next(placeholders) if shape.is_placeholder else shape for shape in sorted_shapes]


def _iter_table_rows(table: Any) -> Iterator[list[Cell]]:
    for index, row in enumerate(table.rows):
        is_header = index == 0 and table.first_row
        yield [
            Cell(_extract_text(cell.text_frame._element), is_header, cell.span_width, cell.span_height)
            for cell in row.cells
            if not cell.is_spanned
        ]


def _convert_chart(chart: Any, number: int) -> Iterator[Block]:
    yield Block(Kind.CAPTION, chart.chart_title.text_frame.text if chart.has_title else "", number, _UNIT)
    for plot in chart.plots:
        names = ["", *(series.name for series in plot.series)]
        categories = list(plot.categories)
        if plot._element.xpath("../c:dateAx") and plot._element.xpath("c:ser/c:cat/c:numRef"):
            categories = [f"{from_excel(float(category)):%Y-%m-%d}" if category else "" for category in categories]
        for category, *values in zip(categories, *(series.values for series in plot.series), strict=False):
            texts = ["" if value is None else f"{value:.15g}" for value in values]
            yield create_row(names, [category, *texts], number, _UNIT)


def _convert_paragraphs(element: Any, number: int, *, is_list: bool) -> Iterator[Block]:
    for paragraph in element.iter(qn("a:p")):
        properties, text = paragraph.find(qn("a:pPr")), _extract_text(paragraph)
        level = 0 if properties is None else int(properties.get("lvl", 0))
        if (is_list or level) and not (level == 0 and text.endswith(":")):
            yield Block(Kind.ITEM, text, number, _UNIT, level, BULLET_MARKER)
        else:
            yield Block(Kind.PARAGRAPH, text, number, _UNIT)


def _extract_text(element: Any) -> str:
    """Returns the text inside `element` on one line, without struck runs."""
    text = ""
    for child in element.iter(qn("a:p"), qn("a:br"), qn("a:r"), qn("a:fld")):
        properties = child.find(qn("a:rPr"))
        attributes = {} if properties is None else properties.attrib
        run_text = child.findtext(qn("a:t"), " ")
        if attributes.get("strike", "noStrike") == "noStrike":
            is_raised = not attributes.get("baseline", "0").startswith(("0", "-"))
            text += render_superscript(text, run_text) if is_raised else run_text
    return " ".join(text.split())

"""Converts a Word document to blocks, through mammoth's HTML."""

import dataclasses
import re
from collections.abc import Iterator

import mammoth
from absl import logging

from headhunter_tf.data.binary_tables import read_zip_file
from headhunter_tf.retrieval.corpus.blocks import Block
from headhunter_tf.retrieval.corpus.formats.docx_markup import EQUATION_PLACEHOLDER, rewrite_archive
from headhunter_tf.retrieval.corpus.formats.html import TITLE_TAG, parse_html

# The built-in styles of nested list items have level 0 in their numbering.
_NESTED_LIST_STYLES = (
    f"p[style-name='List {name} {depth}'] => {'ul|ol > li > ' * (depth - 1)}{tag} > li:fresh"
    for name, tag in (("Bullet", "ul"), ("Number", "ol"))
    for depth in range(2, 6)
)
_STYLE_MAP = "\n".join([f"p[style-name='Title'] => {TITLE_TAG}:fresh", *_NESTED_LIST_STYLES])
_STRUCTURE_TAG = re.compile(r"<(/?table|p|h\d|li|tr)(?=[ >])")
# mammoth appends the notes as a list, which must not inherit the document's last heading.
_NOTES_START = re.compile(r'<ol>(?=<li id="(?:foot|end)note-)')
_NOTE_TAG = re.compile(r'<li id="(?:foot|end)note-[^>]*>')


def read_docx(path: str) -> Iterator[Block]:
    """DOCX stores no page numbers, so a location counts non-empty paragraphs and table rows."""
    result = mammoth.convert_to_html(
        rewrite_archive(read_zip_file(path)),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,
        convert_image=lambda image: [],
    )
    if EQUATION_PLACEHOLDER in result.value:
        logging.warning("%s: equations are not read", path)
    html = _NOTE_TAG.sub("<div>", _NOTES_START.sub("<div><\0>", result.value.replace("\n", " "), count=1))
    # The heading is inserted last, so that it does not count as a paragraph.
    for block in parse_html(_insert_line_breaks(html).replace("<\0>", "<h1>Notes</h1>").encode()):
        yield dataclasses.replace(block, number=max(block.number - 1, 1), unit="paragraph ")


def _insert_line_breaks(html: str) -> str:
    """Starts each paragraph and table row on a new line, so that line N + 1 holds paragraph N."""
    table_depth = 0

    def prefix_tag(match: re.Match[str]) -> str:
        nonlocal table_depth
        tag = match[1]
        table_depth += (tag == "table") - (tag == "/table")
        return "\n" * ((table_depth == 0 and tag != "/table") or (table_depth == 1 and tag == "tr")) + match[0]

    return _STRUCTURE_TAG.sub(prefix_tag, html)

"""Converts the visible text of HTML to blocks. Markdown and DOCX are converted through HTML too."""

import codecs
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from headhunter_tf.errors import HeadhunterError
from headhunter_tf.retrieval.corpus.blocks import BULLET_MARKER, TITLE_LEVEL, Block, Kind
from headhunter_tf.retrieval.corpus.formats.grids import Cell, convert_grid
from headhunter_tf.retrieval.corpus.formats.plain_text import (
    LIST_MARKER,
    get_list_marker,
    has_open_ending,
    is_label,
    parse_plain_text,
)
from headhunter_tf.retrieval.corpus.formats.superscripts import render_superscript
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end
from headhunter_tf.storage import paths

TITLE_TAG = "h0"  # for converters: unlike <title>, it may contain markup

_HIDDEN_TAGS = {
    "script",
    "style",
    "template",
    "noscript",
    "nav",
    "svg",
    "iframe",
    "del",
    "s",
    "strike",
    "rt",
    "rp",
    "annotation",
}
_HIDDEN_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|text-decoration[\w-]*\s*:[^;]*line-through", re.IGNORECASE
)
_HEADING_LEVELS = {"title": TITLE_LEVEL, TITLE_TAG: TITLE_LEVEL, **{f"h{level}": level for level in range(1, 7)}}
_BOLD_HEADING_LEVEL = 7
_LIST_TAGS = {"ul", "ol", "menu", "dl"}
_BLOCK_TAGS = {
    *("address", "article", "aside", "blockquote", "body", "button", "caption", "center", "dd", "details", "div", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "option", "p"),
    *("pre", "section", "summary", "table", "td", "th", "tr", *_HEADING_LEVELS, *_LIST_TAGS),
}
_DOCUMENT_END_TAG = re.compile(r"</(body|html) *>", re.IGNORECASE)
_DECLARED_CHARSET = re.compile(rb"""<(?:meta|\?xml)\s[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
# Browsers decode these charsets as their Windows supersets.
_SUPERSET_BY_CODEC = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gbk",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_MATH_OPERATORS = {"msup": "^", "msub": "_", "msubsup": "_^", "mfrac": "/"}
_PERMALINK_TEXTS = {"¶", "#", "§", "↑", "↩", "↩︎"}


def read_html(path: str) -> Iterator[Block]:
    return parse_html(paths.read_bytes(path))


def parse_html(content: bytes) -> Iterator[Block]:
    # libxml2 discards what follows </html>, which a browser displays.
    text = _DOCUMENT_END_TAG.sub("", _decode_html(content))
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(text.encode(), parser)
    if errors := parser.error_log.filter_from_fatals():
        raise HeadhunterError(f"cannot be read as HTML: {errors[0].message}")
    return iter(()) if root is None else iter(_BlockCollector().collect_blocks(root))


def _decode_html(content: bytes) -> str:
    """Valid UTF-8 is UTF-8, whatever it declares. Other content has its declared charset, or windows-1252."""
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return content.decode("utf-16")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        # libxml2 ignores an XML declaration, and a <meta> that follows a non-ASCII title.
        declaration = _DECLARED_CHARSET.search(content)
    codec = codecs.lookup(declaration[1].decode() if declaration else "cp1252").name
    return content.decode(_SUPERSET_BY_CODEC.get(codec, codec))


def _is_hidden(element: Any) -> bool:
    return bool(
        element.tag in _HIDDEN_TAGS
        or element.get("hidden") not in (None, "until-found")
        or (element.tag == "dialog" and element.get("open") is None)
        or element.get("role") == "navigation"
        or _HIDDEN_STYLE.search(element.get("style", ""))
        or (element.tag == "a" and element.text in _PERMALINK_TEXTS and element.get("href", "").startswith("#"))
    )


@dataclasses.dataclass
class _OpenList:
    next_number: int | None  # None for an unordered list
    term: str = ""  # the latest <dt>


class _BlockCollector:
    """Walks the tree iteratively, because unclosed tags can nest deeper than Python's recursion limit."""

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._fragments: list[str] = []
        self._line_number = self._start_line = 1
        self._lists: list[_OpenList] = []
        self._marker = ""
        self._heading_level: int | None = None

    def collect_blocks(self, root: Any) -> list[Block]:
        walker = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
        for event, element in walker:
            if event == "start":
                # libxml2's line numbers stop at 65535, after which counting newlines takes over.
                self._line_number = max(self._line_number, element.sourceline or 1)
                if not self._start_element(element):
                    walker.skip_subtree()
                continue
            if event == "end" and element.tag in _BLOCK_TAGS and not _is_hidden(element):
                self._end_element(element)
            if element is not root:
                self._add_text(element.tail or "")
        self._end_block()
        return self._blocks

    def _start_element(self, element: Any) -> bool:
        """Returns whether the children of `element` remain to be visited."""
        tag = element.tag
        if _is_hidden(element):
            return False
        if tag in _BLOCK_TAGS and self._heading_level is None:
            self._end_block()
        if tag in _HEADING_LEVELS:
            self._heading_level = _HEADING_LEVELS[tag]
        elif tag == "p" and not self._lists and self._heading_level is None and _is_bold_label(element):
            self._blocks.append(
                Block(Kind.HEADING, _extract_text(element), self._line_number, level=_BOLD_HEADING_LEVEL)
            )
            return False
        elif tag in _LIST_TAGS:
            self._lists.append(_OpenList(_get_integer(element, "start", 1) if tag == "ol" else None))
        elif tag == "li" and self._lists:
            self._marker = BULLET_MARKER
            if (number := self._lists[-1].next_number) is not None:
                number = _get_integer(element, "value", number)
                self._marker, self._lists[-1].next_number = f"{number}. ", number + 1
        elif tag == "dt" and self._lists and element.xpath("following-sibling::*[1][self::dd]"):
            self._lists[-1].term = _extract_text(element)
            return False
        elif tag == "dd" and self._lists and self._lists[-1].term:
            self._marker = BULLET_MARKER
            self._add_text(self._lists[-1].term.removesuffix(":") + ": ")
        elif tag == "br":
            self._add_line_break(element)
        elif tag == "sup":
            preceding_text = "".join(self._fragments[-3:])
            is_link = bool(element.xpath(".//a[@href] | parent::a[@href]"))
            self._add_text("" if is_link else render_superscript(preceding_text, "".join(element.itertext())))
            return False
        elif tag == "math":
            self._add_text(_render_math(element))
            return False
        elif tag == "input" and element.get("type") == "checkbox":
            self._add_text("☐ " if element.get("checked") is None else "☒ ")
        elif tag == "pre":
            self._add_preformatted_text(element)
            return False
        elif tag == "table" and not _is_layout_table(element):
            self._add_table(element)
            return False
        self._add_text(element.text or "")
        return True

    def _end_element(self, element: Any) -> None:
        if self._heading_level is not None and element.tag not in _HEADING_LEVELS:
            self._add_text(" ")
            return
        self._end_block()
        self._heading_level = None
        if element.tag in _LIST_TAGS:
            self._lists.pop()

    def _add_line_break(self, element: Any) -> None:
        """A <br> separates blocks, unless the sentence continues after it."""
        before, after = "".join(self._fragments[-3:]).strip(), (element.tail or "").strip()
        is_number = after[:1].isdigit() and has_sentence_end(after) and not LIST_MARKER.match(after)
        is_continued = (
            after[:1].islower() or (is_number and before[-1:].isalpha()) or (after and has_open_ending(before))
        )
        if self._heading_level is not None or is_continued:
            self._add_text(" ")
        else:
            self._end_block()

    def _add_preformatted_text(self, element: Any) -> None:
        for line_break in element.iter("br"):
            line_break.text = "\n"
        text = "".join(element.itertext())
        if element.find("code") is None:
            self._blocks += parse_plain_text(enumerate(text.split("\n"), self._line_number))
        else:
            self._blocks.append(Block(Kind.CODE, text, self._line_number))

    def _add_table(self, table: Any) -> None:
        caption = table.find("caption")
        self._blocks.append(Block(Kind.CAPTION, "" if caption is None else _extract_text(caption), self._line_number))
        rows = []
        for row in table.xpath("tr | */tr"):
            if not (_is_hidden(row) or _is_hidden(row.getparent())):
                line_number = max(self._line_number, row.sourceline)
                self._line_number = line_number + ("".join(row.itertext()) + (row.tail or "")).count("\n")
                rows.append((line_number, [_convert_cell(cell) for cell in row.xpath("td | th")]))
        self._blocks += convert_grid(rows)

    def _add_text(self, text: str) -> None:
        if self._fragments:
            self._fragments.append(text)
        elif stripped_text := text.lstrip():
            self._start_line = self._line_number + text.count("\n") - stripped_text.count("\n")
            self._fragments.append(stripped_text)
        self._line_number += text.count("\n")

    def _end_block(self) -> None:
        if not self._fragments:
            return
        text, self._fragments = "".join(self._fragments), []
        if self._heading_level is not None:
            block = Block(Kind.HEADING, text, self._start_line, level=self._heading_level)
        elif self._lists:
            block = Block(Kind.ITEM, text, self._start_line, level=len(self._lists) - 1, marker=self._marker)
        elif (marker := LIST_MARKER.match(text)) and not marker[1]:  # a typed bullet
            block = Block(Kind.ITEM, text[marker.end() :], self._start_line, marker=get_list_marker(marker))
        else:
            block = Block(Kind.PARAGRAPH, text, self._start_line)
        self._blocks.append(block)
        self._marker = ""


def _get_integer(element: Any, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _extract_text(element: Any) -> str:
    """Returns the visible text inside `element`, on one line."""
    container = etree.Element("div")
    container.text = element.text
    container.extend(list(element))
    texts = [text for block in _BlockCollector().collect_blocks(container) if (text := " ".join(block.text.split()))]
    return " ".join([text + "," * text[-1].isalnum() for text in texts[:-1]] + texts[-1:])


def _render_math(element: Any) -> str:
    """Writes MathML on one line, such as "10^3" or "(a+b)/2"."""
    parts = [_render_math(child) for child in element.iterchildren("*") if not _is_hidden(child)]
    if operators := _MATH_OPERATORS.get(element.tag):
        operands = [part if part.isalnum() else f"({part})" for part in parts]
        return "".join(operator + operand for operator, operand in zip(["", *operators], operands, strict=False))
    text = (element.text or "").strip() + "".join(parts)
    return f"√({text})" if element.tag == "msqrt" else text


def _is_bold(element: Any) -> bool:
    has_bold_text = element.find(".//strong") is not None or element.find(".//b") is not None
    return has_bold_text and not element.xpath(".//text()[normalize-space()][not(ancestor::strong or ancestor::b)]")


def _is_bold_label(paragraph: Any) -> bool:
    """Authors often format a heading as a bold paragraph."""
    return _is_bold(paragraph) and is_label("".join(paragraph.itertext()).strip())


def _is_layout_table(table: Any) -> bool:
    """A table that positions a page's content, or has text outside its cells, is read as ordinary blocks."""
    return bool(
        table.get("role") == "presentation"
        or table.xpath("(tr | */tr)/td//*[self::h1 or self::h2 or self::h3]")
        or table.xpath(
            "(. | tbody | tr | */tr)/text()[normalize-space()] | (. | tbody)/*[self::p or self::div or self::td]"
        )
        or table.xpath("(tr | */tr)/*[not(self::td or self::th)]//text()[normalize-space()]")
        or not table.xpath("(tr | */tr)[*[2]] | (tr | */tr)/th")
    )


def _convert_cell(cell: Any) -> Cell:
    is_header = cell.tag == "th" or cell.getparent().getparent().tag == "thead" or _is_bold(cell)
    icon_text = " ".join(cell.xpath(".//img/@alt"))  # comparison tables often show yes and no as images
    text = "" if _is_hidden(cell) else _extract_text(cell) or icon_text.strip()
    return Cell(text, is_header, _get_integer(cell, "colspan", 1), _get_integer(cell, "rowspan", 1))

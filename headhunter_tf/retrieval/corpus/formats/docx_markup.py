"""Rewrites the WordprocessingML that mammoth would drop or misread into equivalents that it reads."""

import io
import re
import zipfile
from typing import Any

from lxml import etree

EQUATION_PLACEHOLDER = "[equation]"

_TEXT_PART_NAME = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_IS_ON = "not(@w:val='0' or @w:val='false' or @w:val='off')"


def rewrite_archive(content: bytes) -> io.BytesIO:
    """Returns the XML members of a DOCX file, with those that contain its text rewritten."""
    rewritten = io.BytesIO()
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(rewritten, "w") as target:
        names = [name for name in source.namelist() if name.endswith((".xml", ".rels"))]
        styles = etree.fromstring(source.read("word/styles.xml") if "word/styles.xml" in names else "<none/>", parser)
        for name in names:
            xml = source.read(name)
            if _TEXT_PART_NAME.fullmatch(name):
                root = etree.fromstring(xml, parser)
                _rewrite_runs(root)
                _rewrite_text_boxes(root)
                _rewrite_tables(root, styles)
                xml = etree.tostring(root)
            target.writestr(name, xml)
    return rewritten


def _rewrite_runs(root: Any) -> None:
    hidden_runs = f"//w:r[w:rPr/*[self::w:vanish or self::w:dstrike][{_IS_ON}]]"
    # The prompt of an unfilled content control is not content. Without its properties, a checkbox is its ☐ or ☒.
    prompts = f"//w:sdt[w:sdtPr/w:showingPlcHdr[{_IS_ON}]]/w:sdtContent//w:r"
    for path in (hidden_runs, prompts, "//w:sdtPr"):
        for element in _find_elements(root, path):
            element.getparent().remove(element)
    for element in root.iter("{*}fldSimple", "{*}dir", "{*}bdo"):
        element.tag = _qualify_name(root, "smartTag")
    for equation in list(root.iter("{*}oMathPara", "{*}oMath")):
        equation.clear()
        equation.tag = _qualify_name(root, "r")
        etree.SubElement(equation, _qualify_name(root, "t")).text = EQUATION_PLACEHOLDER


def _rewrite_text_boxes(root: Any) -> None:
    """mammoth reads a text box only in the legacy form of a few shapes, which not every writer includes."""
    for fallback in list(root.iter("{*}Fallback")):
        if fallback.getparent().find("{*}Choice//{*}txbxContent") is not None:
            fallback.clear()
    for text_box in _find_elements(root, "//w:r//w:txbxContent"):
        etree.SubElement(next(text_box.iterancestors("{*}r")), _qualify_name(root, "pict")).append(text_box)


def _rewrite_tables(root: Any, styles: Any) -> None:
    value_name = _qualify_name(root, "val")
    header_style_ids = set(_find_elements(styles, "w:style[w:tblStylePr/@w:type='firstRow']/@w:styleId"))
    for table in _find_elements(root, "//w:tbl"):
        style_ids = _find_elements(table, "w:tblPr[w:tblLook/@w:firstRow='1']/w:tblStyle/@w:val")
        if header_style_ids.intersection(style_ids):
            for row in _find_elements(table, "w:tr[1]"):
                row.insert(0, properties := etree.Element(_qualify_name(root, "trPr")))
                etree.SubElement(properties, _qualify_name(root, "tblHeader"))
    for offset in _find_elements(root, "//w:tr/w:trPr/w:gridBefore[@w:val > 0]"):
        offset.getparent().addnext(cell := etree.Element(_qualify_name(root, "tc")))
        properties = etree.SubElement(cell, _qualify_name(root, "tcPr"))
        etree.SubElement(properties, _qualify_name(root, "gridSpan"), {value_name: offset.get(value_name)})


def _find_elements(element: Any, path: str) -> list[Any]:
    """The prefix `w` is the namespace of `element`, which differs between the transitional and strict formats."""
    return list(element.xpath(path, namespaces={"w": etree.QName(element).namespace or "none"}))


def _qualify_name(root: Any, name: str) -> str:
    return str(etree.QName(etree.QName(root).namespace, name))

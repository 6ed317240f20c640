"""Streams the records of an XML file in which each child of the root is a question, as in COPA."""

from collections.abc import Iterator
from xml.etree import ElementTree

from headhunter_tf.data.text import read_lines
from headhunter_tf.errors import HeadhunterError


def read_xml_records(path: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields (first line number, record). A record has an element's attributes and the text of each child."""
    start_lines: list[int] = []  # of the open elements
    for line_number, event, element in _iter_events(path):
        if event == "start":
            start_lines.append(line_number)
            continue
        start_line = start_lines.pop()
        if len(start_lines) == 1:
            record = element.attrib | {child.tag: "".join(child.itertext()) for child in element}
            if len(record) < len(element.attrib) + len(element):
                cause = f"<{element.tag}> repeats a name among its attributes and child elements"
                raise HeadhunterError(cause, file=path, line=start_line, hint="Name the options A, B, C...")
            element.clear()
            yield start_line, record


def _iter_events(path: str) -> Iterator[tuple[int, str, ElementTree.Element]]:
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start", "end"])
    line_number = 0
    try:
        for line_number, line in read_lines(path):
            parser.feed(f"{line}\n")
            yield from ((line_number, *event) for event in parser.read_events())  # type: ignore[misc]
        parser.close()
        yield from ((line_number, *event) for event in parser.read_events())  # type: ignore[misc]
    except ElementTree.ParseError as error:
        raise HeadhunterError(f"not valid XML: {error}", file=path, line=error.position[0]) from error

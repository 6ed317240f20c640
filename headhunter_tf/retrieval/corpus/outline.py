"""Resolves a document's blocks into segments that know their headings and their lead-in."""

import dataclasses
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headhunter_tf.retrieval.corpus.blocks import TITLE_LEVEL, Block, Kind
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end, split_sentences

MAX_CONTEXT_CHARS = 200  # a longer heading, lead-in or parent item is ordinary text, and is not repeated
CONTEXT_SEPARATOR = ": "

_FORWARD_REFERENCE = re.compile(r"\b(following|follows|below)\b", re.IGNORECASE)
_INVISIBLE_CHARACTERS = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Segment:
    """A sentence, a line of code, a list item, a table row, a heading, or a lead-in (`Kind.CAPTION`)."""

    kind: Kind
    text: str
    source: str
    group_index: int  # shared by the segments of one paragraph, or of one list or table with its lead-in
    headings: tuple[str, ...]  # the title first; a heading segment's own text last
    marker: str = ""
    parent_item: str = ""
    cells: tuple[str, ...] = ()


def clean_text(text: str) -> str:
    """Removes soft hyphens and other invisible characters, collapses whitespace, and applies NFC."""
    return unicodedata.normalize("NFC", " ".join(_INVISIBLE_CHARACTERS.sub("", text).split()))


def add_context(context: str, text: str) -> str:
    if not context:
        return text
    return f"{context} {text}" if has_sentence_end(context) else context.rstrip(":： ") + CONTEXT_SEPARATOR + text


def get_default_title(name: str) -> str:
    """Returns the stem of the file `name`, with spaces for underscores."""
    stem = posixpath.splitext(posixpath.basename(name).removesuffix(".gz"))[0]
    return clean_text(stem.replace("_", " "))


def iter_segments(blocks: Iterable[Block], name: str, default_title: str) -> Iterator[Segment]:
    """`name` is the prefix of each source. Only one paragraph is held in memory."""
    heading_path = _HeadingPath(default_title)
    paragraph: list[Segment] = []  # withheld, because its last sentence may be the lead-in of the next block
    parent_items: list[str] = []
    group_index, previous_kind = 0, None
    for block in blocks:
        kind, text = block.kind, clean_text(block.text)
        # An empty heading ends a section. An empty caption after another marks the start of the same table.
        if not (
            any(map(str.isalnum, text)) or kind is Kind.HEADING or (kind is Kind.CAPTION and previous_kind is not kind)
        ):
            continue
        if kind is Kind.HEADING and len(text) > MAX_CONTEXT_CHARS:
            kind = Kind.PARAGRAPH
        if kind is not Kind.ROW and not (kind is previous_kind is Kind.ITEM):
            group_index += 1
            parent_items = []
        lead_in = None
        if kind in (Kind.ITEM, Kind.CAPTION, Kind.CODE) and not (kind is Kind.CAPTION and text):
            lead_in = paragraph.pop() if _ends_with_lead_in(paragraph) else None
        yield from paragraph
        if lead_in:
            yield dataclasses.replace(lead_in, kind=Kind.CAPTION, group_index=group_index)
        heading_path.update(block.level if kind is Kind.HEADING else None, text)
        paragraph, previous_kind = [], kind

        marker, parent_item = block.marker, ""
        if kind is Kind.ITEM:
            parent_items = parent_items[: block.level]
            parent_item = parent_items[-1] if parent_items else ""
            item_path = add_context(parent_item, text)
            parent_items.append(item_path if len(item_path) <= MAX_CONTEXT_CHARS else "")
        cells = tuple(map(clean_text, block.cells))
        segments = [
            Segment(
                kind,
                part,
                f"{name}:{block.unit}{block.number + offset}",
                group_index,
                heading_path.headings,
                marker,
                parent_item,
                cells,
            )
            for offset, raw_part in _split_block(kind, block.text)
            if (part := clean_text(raw_part))
        ]
        if kind is Kind.PARAGRAPH:
            paragraph = segments
        else:
            yield from segments
    yield from paragraph


def _split_block(kind: Kind, text: str) -> Iterable[tuple[int, str]]:
    if kind is Kind.PARAGRAPH:
        return split_sentences(_INVISIBLE_CHARACTERS.sub("", text))
    return enumerate(text.split("\n")) if kind is Kind.CODE else [(0, text)]


def _ends_with_lead_in(paragraph: list[Segment]) -> bool:
    if not paragraph:
        return False
    text = paragraph[-1].text
    return (
        len(paragraph) == 1 or text.endswith("?") or not has_sentence_end(text) or bool(_FORWARD_REFERENCE.search(text))
    )


class _HeadingPath:
    """The headings above the current block. If the first heading has level 1, it is also the title."""

    def __init__(self, default_title: str) -> None:
        self.headings: tuple[str, ...] = (default_title,)
        self._title = default_title
        self._has_explicit_title = False
        self._stack: list[tuple[int, str]] = []
        self._awaits_heading = True
        self._replaces_title = False

    def update(self, level: int | None, text: str) -> None:
        """`level` is None for a block that is not a heading."""
        if level == TITLE_LEVEL and text:
            self._title, self._has_explicit_title, self._stack = text, True, []
        elif level is not None:
            self._stack = [entry for entry in self._stack if entry[0] < level] + [(level, text)]
            if len(self._stack) == 1:
                # <title> usually repeats <h1>, with the name of the site appended.
                is_first = self._awaits_heading and level == 1
                self._replaces_title = bool(text) and (text in self._title if self._has_explicit_title else is_first)
        if level is not None:
            texts = tuple(text for _, text in self._stack if text)
            self.headings = texts if self._replaces_title and texts else (self._title, *texts)
            self._awaits_heading = level == TITLE_LEVEL

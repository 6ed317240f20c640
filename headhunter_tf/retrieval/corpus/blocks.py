"""The structured form that every document format is converted to: a flat stream of blocks."""

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

CELL_FORMAT = "{column}: {value}"
CELL_SEPARATOR = "; "
BULLET_MARKER = "- "
TITLE_LEVEL = 0


class Kind(enum.Enum):
    HEADING = enum.auto()
    PARAGRAPH = enum.auto()
    CODE = enum.auto()
    ITEM = enum.auto()
    CAPTION = enum.auto()  # starts every table; its text is empty if the table has no caption
    ROW = enum.auto()


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    text: str  # each "\n" advances the location by one `unit`
    number: int  # the 1-based line, page, paragraph, slide or row at which the block starts
    unit: str = ""  # precedes `number` in a source, such as "page "; empty for a line
    level: int = 0  # of a heading, from TITLE_LEVEL; or the nesting depth of an item, from 0
    marker: str = ""  # of an item, such as "2. "; empty for the later paragraphs of an item
    cells: tuple[str, ...] = ()  # of a row, each with its column name


def create_row(column_names: Sequence[str], values: Sequence[str], number: int, unit: str = "") -> Block:
    """Pairs each non-blank value with its column name. A value without a name stands alone."""
    pairs = (
        (name.strip().removesuffix(":"), value)
        for name, value in itertools.zip_longest(column_names, values, fillvalue="")
    )
    cells = tuple(
        CELL_FORMAT.format(column=name, value=value.strip()) if name else value.strip()
        for name, value in pairs
        if value.strip()
    )
    return Block(Kind.ROW, CELL_SEPARATOR.join(cells), number, unit, cells=cells)

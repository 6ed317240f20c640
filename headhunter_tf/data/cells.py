"""Converts a table cell or a JSON scalar to text, or to a list of texts."""

import ast
import contextlib
import json
import re
import warnings
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from headhunter_tf.errors import HeadhunterError

SCALAR_TYPES = (str, int, float, Decimal)

_STRING_LITERAL = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_LIST_LITERAL = re.compile(rf"\s*+\[\s*+(?:(?:{_STRING_LITERAL.pattern})(?:,\s*+|\s++|(?=\])))++\]\s*+")


@dataclass(frozen=True)
class UnreadableCell:
    """A cell whose displayed text cannot be recovered. It is an error only in a column that is used."""

    description: str
    stored_value: Any = None


def is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())  # NaN is an empty cell


def parse_text(cell: Any, name: str) -> str:
    """Returns the stripped text of `cell`. `name` describes it in an error message."""
    if is_blank(cell):
        return ""
    if isinstance(cell, SCALAR_TYPES):
        return str(cell).strip()
    if isinstance(cell, UnreadableCell):
        raise HeadhunterError(f"{name} is {cell.description}", hint="Format the cell as text and reenter it.")
    raise HeadhunterError(f"{name} must be text, not {type(cell).__name__}")


def parse_list_literal(cell: Any) -> Any:
    """Returns the strings of a list that JSON, Python or NumPy has written into `cell`; any other cell unchanged."""
    if not isinstance(cell, str) or not _LIST_LITERAL.fullmatch(cell):
        return cell
    with contextlib.suppress(ValueError):
        return json.loads(cell)
    try:
        # NumPy separates elements with spaces, so that Python would concatenate them.
        with warnings.catch_warnings(action="error"):
            return list(map(ast.literal_eval, _STRING_LITERAL.findall(cell)))
    except (SyntaxError, ValueError) as error:
        raise HeadhunterError(f"the list {cell[:80]!r} has an invalid escape sequence") from error

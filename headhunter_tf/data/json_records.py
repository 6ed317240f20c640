"""Streams the values of a JSON Lines file or a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from headhunter_tf.data.text import MAX_LINE_CHARS, read_blocks
from headhunter_tf.errors import HeadhunterError

NON_WHITESPACE = re.compile(r"[^\s\ufeff]")  # concatenated files keep their byte-order marks


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has a duplicate key")
    return members


# Floats stay strings, so that the option 1.50 keeps its trailing zero. pandas writes an empty cell as NaN.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_constant=lambda name: None if name == "NaN" else name, object_pairs_hook=_build_object
)


def read_json_records(path: str) -> Iterator[tuple[int, Any]]:
    """Yields (first line number, value) for each top-level value, or for each element of a top-level array."""
    scanner = _JsonScanner(path)
    while scanner.peek_char():
        if not scanner.consume_char("["):
            yield scanner.read_value()
            continue
        while not scanner.consume_char("]"):
            yield scanner.read_value()
            if not scanner.consume_char(",") and scanner.peek_char() != "]":
                raise scanner.create_error("not valid JSON: expected , or ]")


class _JsonScanner:
    """A cursor over a file that buffers only the text near its position."""

    def __init__(self, path: str) -> None:
        self._path, self._blocks = path, read_blocks(path)
        self._buffer, self._position, self._line_number = "", 0, 1

    def peek_char(self) -> str:
        """Skips whitespace and returns the next character, or "" at the end of the file."""
        while not (match := NON_WHITESPACE.search(self._buffer, self._position)):
            self._advance_to(len(self._buffer))
            if not self._extend_buffer():
                return ""
        self._advance_to(match.start())
        return match[0]

    def consume_char(self, expected: str) -> bool:
        if is_match := self.peek_char() == expected:
            self._position += 1
        return is_match

    def read_value(self) -> tuple[int, Any]:
        self.peek_char()
        start_line = self._line_number
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # No token spans lines, so only an error on the last buffered line can be caused by truncation.
                if self._buffer.find("\n", error.pos) < 0 and self._extend_buffer():
                    continue
                line_offset = self._buffer.count("\n", self._position, error.pos)
                location = f" on line {start_line + line_offset}" if line_offset else ""
                raise self.create_error(f"not valid JSON: {error.msg.removesuffix(' at')}{location}") from error
            except RecursionError as error:
                raise self.create_error("the JSON is nested too deeply") from error
            except ValueError as error:
                raise self.create_error(f"not valid JSON: {error}") from error
            self._advance_to(end)
            return start_line, value

    def create_error(self, cause: str) -> HeadhunterError:
        return HeadhunterError(cause, file=self._path, line=self._line_number)

    def _advance_to(self, position: int) -> None:
        self._line_number += self._buffer.count("\n", self._position, position)
        self._position = position

    def _extend_buffer(self) -> bool:
        """At least doubles the unread text, so that reparsing a long value takes linear time. False at end of file."""
        unread_text, new_text = self._buffer[self._position :], ""
        if len(unread_text) > MAX_LINE_CHARS:
            raise self.create_error(f"a JSON value is longer than {MAX_LINE_CHARS:,} characters")
        while len(new_text) < max(len(unread_text), 1) and (block := next(self._blocks, "")):
            new_text += block
        if new_text:
            self._buffer, self._position = unread_text + new_text, 0
        return bool(new_text)

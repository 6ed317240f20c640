"""Prints styled text, bars, passages and two-column rows to a terminal."""

import re
from collections.abc import Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

Segment = str | tuple[str, str]
"""A string, or a string and its rich style. Neither is parsed as markup."""

_MAX_BAR_WIDTH = 30
_HIGHLIGHT_MARKER = "  > "
# C0 and C1 controls start escape sequences, and bidirectional overrides reorder the text that follows them.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class TerminalWriter:
    """Writes to `console`, by default standard output. Pass all user text through `escape_text`."""

    def __init__(self, console: Console | None) -> None:
        self._console = console or Console()

    def escape_text(self, text: str) -> str:
        """Collapses whitespace in `text`, and backslash-escapes control and unencodable characters."""
        text = _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))
        return text.encode(self._console.encoding, "backslashreplace").decode(self._console.encoding)

    def print_line(self, *segments: Segment) -> None:
        self._console.print(Text.assemble(*segments))

    def print_rows(self, rows: Sequence[tuple[list[Segment], list[Segment]]], indent: int = 0) -> None:
        """Prints `rows` in two aligned columns, of which only the second wraps."""
        grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
        for left, right in rows:
            grid.add_row(Text.assemble(*left), Text.assemble(*right))
        self._console.print(Padding.indent(grid, indent))

    def print_bar(self, label: str, fraction: float, selected: bool) -> None:
        """Prints a bar filled to `fraction` (0 to 1), its percentage and `label`."""
        marker, filled_cell, empty_cell = ">#." if self._console.options.ascii_only else "▶█░"
        width = min(_MAX_BAR_WIDTH, self._console.width // 3)
        filled_width = round(fraction * width)
        style = "bold green" if selected else ""
        bar: list[Segment] = [
            (f"{marker if selected else ' '} ", style),
            (filled_cell * filled_width, "green" if selected else "blue"),
            (empty_cell * (width - filled_width), "dim"),
            (f" {fraction:6.1%}", style),
        ]
        self.print_rows([(bar, [(label, style or "bold")])])

    def print_passage_line(self, text: str, highlighted: bool) -> None:
        """Prints `text` indented. If `highlighted`, each of its wrapped rows has a marker, which needs no colour."""
        margin = _HIGHLIGHT_MARKER if highlighted else " " * len(_HIGHLIGHT_MARKER)
        for row in Text(text).wrap(self._console, max(self._console.width - len(margin), 1)):
            self.print_line((margin + row.plain.rstrip(), "bold yellow" if highlighted else ""))

    def print_evidence(self, text: str, source: str, start: int, end: int) -> None:
        """Prints a passage under its headings and `source`, with the lines of `text[start:end]` highlighted."""
        preceding_lines = text[:start].split("\n")
        headings = self.escape_text(preceding_lines.pop(0)) if len(preceding_lines) > 1 else ""
        self.print_line("Evidence:", (f" {headings}" if headings else "", "bold"), *self.format_source(source))
        for lines, highlighted in [
            (preceding_lines, False),
            (text[start:end].split("\n"), True),
            (text[end:].split("\n"), False),
        ]:
            for line in filter(None, map(self.escape_text, lines)):
                self.print_passage_line(line, highlighted)

    def format_source(self, source: str) -> list[Segment]:
        return [" ", (self.escape_text(f"({source})"), "dim")] if source else []

    def print_truncation(self, subject: str) -> None:
        """Prints that the model read only part of the input that `subject` describes."""
        self.print_line(("Truncated: ", "bold yellow"), f"{subject} exceeded the model's token budget.")

    def print_abstention(self, noun: str, candidate: Segment, confidence: float) -> None:
        """Prints that the `confidence` of the best `candidate`, which is described by `noun`, is too low."""
        self.print_line(
            ("Abstained: ", "bold yellow"), f"the best {noun}, ", candidate, f", has only {confidence:.1%}."
        )

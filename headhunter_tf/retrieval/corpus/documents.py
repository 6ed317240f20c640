"""Selects the converter for a document."""

import importlib
from collections.abc import Iterator

from headhunter_tf.data.binary_tables import wrap_parser_errors
from headhunter_tf.data.checks import locate_errors
from headhunter_tf.retrieval.corpus.blocks import Block

# For each kind, the module formats/KIND.py defines read_KIND(path).
_FORMAT_NAME_BY_KIND = {
    "markdown": "Markdown",
    "html": "HTML",
    "pdf": "a PDF",
    "docx": "a Word document",
    "pptx": "a PowerPoint presentation",
    "xlsx": "an .xlsx workbook",
}


def read_document(path: str, kind: str) -> Iterator[Block]:
    # Imported lazily, because a list of facts needs none of the parsers.
    module = importlib.import_module(f"{__package__}.formats.{kind}")
    with locate_errors(path), wrap_parser_errors(path, _FORMAT_NAME_BY_KIND[kind]):
        yield from getattr(module, f"read_{kind}")(path)

"""Infers which columns contain the facts in a table that has no column named text, sentence or fact."""

import itertools
import re
from collections.abc import Iterable

from headhunter_tf.data.tables import Row
from headhunter_tf.retrieval.corpus import triples

_TRIPLE_COLUMN_NAMES = (("head", "subject"), ("relation", "predicate"), ("tail", "object"))
_MAX_TRIPLE_HEADER_ROW = 3
_LABEL_COLUMN_NAME = re.compile(
    r"(is[_ ]?)?((\w+[_ ])?label|gold|truth([_ ]?value)?|true|valid|correct|plausible|holds|verdict|class|weight|score"
    r"|confidence)",
    re.IGNORECASE,
)
_NUMBER_OR_ID = re.compile(r"\S*\d\S*")
_COLUMN_NAME = re.compile(r"[\w-]*", re.ASCII)
_SENTENCE = re.compile(r'"?[^a-z][^ ]* .*[.!]')


def infer_fact_columns(sample_rows: list[Row], delimiter: str) -> tuple[int, list[int]]:
    """Returns the header's line number (0 if none) and the column indices: [head, relation, tail], [sentence] or [].

    Columns inferred from cell contents are accepted only if every other column is empty, numeric or redundant.
    """
    for line_number, row in sample_rows[:_MAX_TRIPLE_HEADER_ROW]:
        indices = [index for names in _TRIPLE_COLUMN_NAMES for index, cell in enumerate(row) if cell.lower() in names]
        if len(indices) == 3:
            return line_number, indices

    def is_majority(row_results: Iterable[object]) -> bool:
        return sum(map(bool, row_results)) > len(sample_rows) / 2

    columns = list(enumerate(itertools.zip_longest(*(row for _, row in sample_rows), fillvalue="")))
    metadata = {index for index, cells in columns if not any(cells) or is_majority(map(_NUMBER_OR_ID.fullmatch, cells))}
    for index, cells in columns:
        if index < 2 < len(columns) and is_majority(map(triples.is_relation, cells)):
            indices, redundant, has_header = [1 - index, index, 2], [], cells[0].lower() in _TRIPLE_COLUMN_NAMES[1]
        # With commas, an apparent sentence column may be the final clauses of unquoted sentences.
        elif delimiter == "\t" and is_majority(map(_SENTENCE.fullmatch, cells)):
            indices, has_header = [index], bool(_COLUMN_NAME.fullmatch(cells[0]))
            redundant = [other for other, terms in columns if is_majority(map(_is_term_in_sentence, terms, cells))]
        else:
            continue
        if len({*indices, *redundant, *metadata}) == len(columns):
            return sample_rows[0][0] if has_header else 0, indices
    return 0, []


def find_label_columns(column_names: list[str] | None) -> list[int]:
    """Returns the indices of the columns that hold a triple's weight or truth label: without a header, the fourth."""
    if column_names is None:
        return [3]
    return [index for index, name in enumerate(column_names) if _LABEL_COLUMN_NAME.fullmatch(name)]


def _is_term_in_sentence(term: str, sentence: str) -> bool:
    return len(term) < len(sentence) and term[:3].lower() in sentence.lower()  # a prefix, to allow for inflection

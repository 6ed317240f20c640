"""Selects the table rows that a question is about, because T5 easily takes a value from another row. No TensorFlow."""

import re
from collections.abc import Iterable, Sequence

from headhunter_tf.data.question import Fact, Question
from headhunter_tf.retrieval.bm25.analysis import Analyzer
from headhunter_tf.retrieval.corpus.blocks import CELL_SEPARATOR
from headhunter_tf.tasks.multiple_choice.pretrained.signature import NEGATION_PATTERN, TABLE_ROW_PATTERN

_COMPARISON = re.compile(
    r"\b(than|above|below|over|under|same|before|after|other|most|best|worst|the \w{3,}est)\b", re.IGNORECASE
)
_ANALYZER = Analyzer("english")


def select_table_rows(question: Question, passages: Sequence[Fact]) -> list[Fact]:
    """Keeps the rows that the question matches, else those that its options or the other lines name, else all."""
    other_lines = (line for each in passages for line in each.text.split("\n")[1:] if not is_table_row(line))
    other_phrases, selected = _encode_phrases(other_lines), []
    for passage in passages:
        heading, *lines = passage.text.split("\n")
        if rows := {line: _encode_cells(line) for line in lines if is_table_row(line)}:
            dropped_rows = rows.keys() - _find_relevant_rows(question, rows, other_phrases)
            lines = [line for line in lines if line not in dropped_rows]
        selected.append(Fact("\n".join([heading, *lines]), passage.source))
    return selected


def _find_relevant_rows(question: Question, rows: dict[str, list[str]], other_phrases: str) -> set[str]:
    """`rows` maps a row to its encoded cells, the first of which is its name."""

    def find_named_rows(phrases: str) -> set[str]:
        return {row for row, cells in rows.items() if cells[0] in phrases}

    question_phrase = _encode_phrases([question.text])
    option_rows = find_named_rows(_encode_phrases(option.text for option in question.options))
    named_rows = find_named_rows(question_phrase)
    matched_rows = {row for row, cells in rows.items() if any(cell in question_phrase for cell in cells)}
    if needs_other_entities(question):
        return matched_rows | option_rows if option_rows or len(named_rows) > 1 else set(rows)
    if named_rows:
        return named_rows | option_rows
    return matched_rows or option_rows or find_named_rows(other_phrases) or set(rows)


def needs_other_entities(question: Question) -> bool:
    """Returns whether `question` compares or excludes, so that rows or sections that it does not mention matter."""
    return bool(re.match(NEGATION_PATTERN, question.text) or _COMPARISON.search(question.text))


def is_table_row(line: str) -> bool:
    return re.fullmatch(TABLE_ROW_PATTERN, line) is not None


def _encode_cells(row: str) -> list[str]:
    return [_encode_phrases([cell.partition(": ")[2] or cell]) for cell in row.split(CELL_SEPARATOR)]


def _encode_phrases(texts: Iterable[str]) -> str:
    """Returns the space-padded search terms of each text, so that `a in b` tests for a whole phrase."""
    return "|".join(f" {' '.join(_ANALYZER.extract_terms(text))} " for text in texts)

"""Selects among parallel sections, such as one per product, because T5 easily confuses them. No TensorFlow."""

import re
from collections.abc import Sequence

from headhunter_tf.data.question import Question
from headhunter_tf.retrieval.corpus.passages import HEADING_SEPARATOR
from headhunter_tf.retrieval.retriever import Hit
from headhunter_tf.tasks.multiple_choice.pretrained.table_rows import is_table_row, needs_other_entities

_MIN_RELATIVE_SCORE = 0.6
"""A hit below this fraction of the best score cannot displace another."""


def select_sections(question: Question, hits: Sequence[Hit]) -> list[Hit]:
    """Drops the siblings of a section whose heading is quoted by the question, or else by another good hit."""
    if not hits or needs_other_entities(question):
        return list(hits)
    min_score = _MIN_RELATIVE_SCORE * hits[0].score
    option_text = "\n".join(option.text for option in question.options)

    def drop_siblings(candidates: Sequence[Hit], text: str, excluded_parent: str = "") -> list[Hit]:
        named = [hit for hit in candidates if hit.score >= min_score and _is_named_in(hit, text)]
        parents = {_split_heading(hit)[0] for hit in named} - {excluded_parent}
        return [
            hit
            for hit in candidates
            if _split_heading(hit)[0] not in parents or _is_named_in(hit, f"{text}\n{option_text}\n{question.text}")
        ]

    selected = drop_siblings(hits, question.text)
    for hit in [hit for hit in selected if hit.score >= min_score]:
        if hit in selected:
            prose = "\n".join(line for line in hit.text.split("\n")[1:] if not is_table_row(line))
            selected = drop_siblings(selected, prose, excluded_parent=_split_heading(hit)[0])
    return selected


def _split_heading(hit: Hit) -> tuple[str, str]:
    """Returns the path of the parent heading, and the passage's own heading. Both are empty if it has no parent."""
    heading_path, has_body, _ = hit.text.partition("\n")
    parent, _, heading = heading_path.rpartition(HEADING_SEPARATOR)
    return (parent, heading) if parent and has_body else ("", "")


def _is_named_in(hit: Hit, text: str) -> bool:
    """The match is case-sensitive, so a heading such as "Leave" does not match the common noun."""
    heading = _split_heading(hit)[1]
    return heading != heading.lower() and re.search(rf"\b{re.escape(heading)}\b", text) is not None

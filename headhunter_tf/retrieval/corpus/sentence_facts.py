"""Converts a document's segments to facts: sentences with enough context to stand alone."""

import re
from collections.abc import Iterable, Iterator

from headhunter_tf.data.question import Fact
from headhunter_tf.retrieval.corpus import sizes
from headhunter_tf.retrieval.corpus.blocks import Kind
from headhunter_tf.retrieval.corpus.outline import MAX_CONTEXT_CHARS, Segment, add_context
from headhunter_tf.retrieval.corpus.sentences import has_sentence_end, split_sentences

MAX_SENTENCE_TOKENS = 200  # by sizes.estimate_tokens; a longer sentence is split between words
MAX_ROW_TOKENS = 64  # a longer table row is split between cells
MIN_HEADING_FACT_WORDS = 4  # a shorter heading is a label, and is a fact only if nothing is below it

_LEADING_PRONOUN = re.compile(r"(It|Its|They|Their|He|His|She|Her)\b")


def iter_sentence_facts(segments: Iterable[Segment]) -> Iterator[Fact]:
    """Omits code, and a lead-in that is a prefix of the facts that it introduces."""
    lead_in: Segment | None = None
    withheld: Segment | None = None  # a heading or lead-in that is a fact unless the next segment depends on it
    title_headings: tuple[str, ...] = ()
    for segment in segments:
        if withheld and not _is_parent(withheld, segment):
            yield Fact(withheld.text, withheld.source)
        withheld = None
        if lead_in and lead_in.group_index != segment.group_index:
            lead_in = None
        if segment.kind is Kind.HEADING:
            title_headings = segment.headings if len(segment.headings) == 1 else title_headings
            if len(segment.text.split()) < MIN_HEADING_FACT_WORDS or segment.text.endswith("?"):
                withheld = segment
            else:
                yield Fact(segment.text, segment.source)
            continue
        if segment.kind is Kind.CAPTION and len(segment.text) <= MAX_CONTEXT_CHARS:
            lead_in = segment
            if not has_sentence_end(segment.text):
                withheld = segment
                continue
        # A file name is not used as context, so that equal sentences in two files remain duplicates.
        has_heading = len(segment.headings) > 1 or segment.headings == title_headings
        lead_in_text = lead_in.text if lead_in and lead_in is not segment else ""
        for text in _split_segment(segment):
            yield Fact(_qualify_text(text, segment, lead_in_text, has_heading), segment.source)
    if withheld:
        yield Fact(withheld.text, withheld.source)


def _is_parent(parent: Segment, segment: Segment) -> bool:
    if parent.kind is Kind.CAPTION:
        return segment.group_index == parent.group_index and segment.kind is not Kind.CODE
    return segment.headings[: len(parent.headings)] == parent.headings or parent.text in segment.headings


def _split_segment(segment: Segment) -> Iterator[str]:
    if segment.kind is Kind.ROW:
        yield from sizes.split_row(segment.cells, MAX_ROW_TOKENS)
    elif segment.kind is not Kind.CODE:
        sentences = [(0, segment.text)] if segment.kind is Kind.PARAGRAPH else split_sentences(segment.text)
        for _, sentence in sentences:
            yield from sizes.split_words(sentence, MAX_SENTENCE_TOKENS)


def _qualify_text(text: str, segment: Segment, lead_in: str, has_heading: bool) -> str:
    """Prefixes `text` with its parent item, its lead-in and its nearest heading."""
    # The title applies to every sentence of a document, so it is added only where the subject is missing.
    needs_heading = len(segment.headings) > 1 or segment.kind is Kind.ITEM or _LEADING_PRONOUN.match(text)
    text = add_context(lead_in, add_context(segment.parent_item, text))
    heading = segment.headings[-1]
    is_redundant = re.search(rf"(?<!\w){re.escape(heading.casefold())}(?!\w)", text.casefold())
    return add_context(heading, text) if has_heading and needs_heading and not is_redundant else text

"""Packs a document's segments into passages for a reader with a token budget.

A passage's text is lines joined by "\\n": the heading path, then one sentence, list item or table row per line.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headhunter_tf.data.question import Fact
from headhunter_tf.retrieval.corpus import outline, sizes
from headhunter_tf.retrieval.corpus.blocks import Kind
from headhunter_tf.retrieval.corpus.formats.plain_text import parse_plain_text
from headhunter_tf.retrieval.corpus.outline import Segment
from headhunter_tf.retrieval.corpus.sentences import split_sentences

MAX_PASSAGE_TOKENS = 260  # by sizes.estimate_tokens, without the heading path
SHORT_BLOCK_TOKENS = 40  # a shorter block merges with a neighbour under the same heading
MAX_REPEATED_TOKENS = 80  # a longer lead-in or overlapping sentence is not repeated
HEADING_SEPARATOR = " > "


class _Line(NamedTuple):
    text: str
    source: str
    token_count: int


def split_text(text: str, source: str) -> list[Fact]:
    """Splits plain text into passages that all have the given `source`, and an empty title."""
    blocks = parse_plain_text(enumerate(text.splitlines(), 1))
    return [Fact(passage.text, source) for passage in iter_passages(outline.iter_segments(blocks, source, ""))]


def iter_passages(segments: Iterable[Segment]) -> Iterator[Fact]:
    unused_heading: Segment | None = None
    for headings, section in itertools.groupby(segments, lambda segment: segment.headings):
        # A heading with nothing below it appears in no heading path, so it becomes a passage.
        if unused_heading and unused_heading.text not in headings and headings[0] not in unused_heading.text:
            yield _render_heading(unused_heading)
        first_segment = next(section)
        unused_heading = first_segment if first_segment.kind is Kind.HEADING else None
        body = (segment for segment in itertools.chain([first_segment], section) if segment.kind is not Kind.HEADING)
        groups = itertools.groupby(body, lambda segment: segment.group_index)
        for lines in _merge_short_chunks(chunk for _, group in groups for chunk in _split_group(group)):
            unused_heading = None
            yield _render_passage(headings, [line.text for line in lines], lines[0].source)
    if unused_heading:
        yield _render_heading(unused_heading)


def _render_heading(heading: Segment) -> Fact:
    return _render_passage(heading.headings[:-1] or heading.headings, [heading.text], heading.source)


def _render_passage(headings: Iterable[str], lines: list[str], source: str) -> Fact:
    return Fact("\n".join([HEADING_SEPARATOR.join(filter(None, headings)), *lines]), source)


def _split_group(group: Iterable[Segment]) -> Iterator[list[_Line]]:
    """Yields the lines of one paragraph, list or table, in chunks of at most `MAX_PASSAGE_TOKENS`."""
    chunk: list[_Line] = []
    lead_in: list[_Line] = []
    token_count = 0
    for segment in group:
        for text in _render_lines(segment, MAX_PASSAGE_TOKENS - _count_tokens(lead_in)):
            line = _Line(text, segment.source, sizes.estimate_tokens(text))
            if chunk and token_count + line.token_count > MAX_PASSAGE_TOKENS:
                yield chunk
                has_overlap = segment.kind is Kind.PARAGRAPH and chunk[-1].token_count <= min(
                    MAX_REPEATED_TOKENS, MAX_PASSAGE_TOKENS - line.token_count
                )
                chunk = chunk[-1:] if has_overlap else [repeated._replace(source=line.source) for repeated in lead_in]
                token_count = _count_tokens(chunk)
            chunk.append(line)
            token_count += line.token_count
        if segment.kind is Kind.CAPTION and token_count <= MAX_REPEATED_TOKENS:
            lead_in = list(chunk)
    yield chunk


def _render_lines(segment: Segment, max_tokens: int) -> Iterator[str]:
    text = segment.marker + outline.add_context(segment.parent_item, segment.text)
    if not sizes.exceeds_budget(text, max_tokens):
        yield text
    elif segment.kind is Kind.ROW:
        yield from sizes.split_row(segment.cells, max_tokens)
    else:
        for _, sentence in split_sentences(text):
            # Parts of this size can overlap like sentences.
            is_overlong = sizes.exceeds_budget(sentence, max_tokens)
            yield from sizes.split_words(sentence, MAX_REPEATED_TOKENS) if is_overlong else [sentence]


def _merge_short_chunks(chunks: Iterable[list[_Line]]) -> Iterator[list[_Line]]:
    merged: list[_Line] = []
    for chunk in chunks:
        token_counts = _count_tokens(merged), _count_tokens(chunk)
        if merged and (min(token_counts) >= SHORT_BLOCK_TOKENS or sum(token_counts) > MAX_PASSAGE_TOKENS):
            yield merged
            merged = []
        merged += chunk
    if merged:
        yield merged


def _count_tokens(lines: list[_Line]) -> int:
    return sum(line.token_count for line in lines)

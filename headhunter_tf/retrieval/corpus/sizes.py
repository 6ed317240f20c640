"""Estimates the token count of text without a tokenizer, and splits text that exceeds a budget."""

import re
from collections.abc import Iterator, Sequence

from headhunter_tf.retrieval.corpus.blocks import CELL_SEPARATOR

# Each match counts as one token of T5's vocabulary.
_TOKEN = re.compile(r"[A-Z][a-z]{1,4}|[a-z]{1,7}|[A-Z]{1,2}|\d{1,2}|\S")
_MAX_WORD_CHARS = 40  # text without spaces is split into parts of this length
_WORD = re.compile(rf"\S{{1,{_MAX_WORD_CHARS}}}\s*")


def estimate_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def exceeds_budget(text: str, max_tokens: int) -> bool:
    return len(text) > max_tokens and estimate_tokens(text) > max_tokens


def split_words(text: str, max_tokens: int) -> Iterator[str]:
    """Yields consecutive parts of `text` of at most `max_tokens`, which must be at least `_MAX_WORD_CHARS`."""
    parts = _pack_parts(_WORD.findall(text), "", max_tokens) if exceeds_budget(text, max_tokens) else [text]
    return map(str.strip, parts)


def split_row(cells: Sequence[str], max_tokens: int) -> Iterator[str]:
    """Yields groups of `cells` of at most `max_tokens`. Each repeats the first cell, which identifies the row."""
    if len(cells) == 1 or exceeds_budget(cells[0], max_tokens // 3):
        yield from split_words(CELL_SEPARATOR.join(cells), max_tokens)
        return
    prefix = cells[0] + CELL_SEPARATOR
    remaining_tokens = max_tokens - estimate_tokens(prefix)
    parts = [part for cell in cells[1:] for part in split_words(cell, remaining_tokens)]
    yield from (prefix + text for text in _pack_parts(parts, CELL_SEPARATOR, remaining_tokens))


def _pack_parts(parts: Sequence[str], separator: str, max_tokens: int) -> Iterator[str]:
    start = token_count = 0
    for index, part in enumerate(parts):
        part_tokens = estimate_tokens(part + separator)
        if index > start and token_count + part_tokens > max_tokens:
            yield separator.join(parts[start:index])
            start, token_count = index, 0
        token_count += part_tokens
    yield separator.join(parts[start:])

"""Rejoins words that are hyphenated at the end of a line."""

import functools
import re
from collections.abc import Container

_LINE_END_HYPHEN = re.compile(r"(?<!\w)(\w+)([-‐\xad])[ \t]*\n[ \t]*(\w+)")
_CONJUNCTIONS = ("and", "or", "und", "oder")


def remove_line_end_hyphens(text: str) -> str:
    """Converts "feld-\\nspar" to "feldspar", and "wood-\\nfired" to "wood-fired". The newline follows the word."""
    return re.sub(r"\0(\S*)", "\\1\n", _LINE_END_HYPHEN.sub(_join_word, text))


def _join_word(match: re.Match[str]) -> str:
    head, hyphen, tail = match.groups()
    is_syllable_break = head.isalpha() and tail.isalpha() and tail.isupper() == head.isupper() and not tail.istitle()
    if hyphen == "\xad" or (is_syllable_break and (head + tail).lower() in _load_english_words()):
        return f"{head}\0{tail}"
    if tail in _CONJUNCTIONS:  # "pre- and post-war"
        return match[0]
    is_compound = not is_syllable_break or all(part.lower() in _load_english_words() for part in (head, tail))
    return f"{head}{'-' * is_compound}\0{tail}"


@functools.cache
def _load_english_words() -> Container[str]:
    from spellchecker import SpellChecker

    return SpellChecker("en").word_frequency.dictionary

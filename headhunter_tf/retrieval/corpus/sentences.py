"""Splits a paragraph into sentences."""

import re
from collections.abc import Iterator

import sentencex

_SENTENCE_END = re.compile(r"[.!?。！？।؟…]['\"”’»“)\]]*$")
# sentencex is given English rules for every language, and its list of abbreviations lacks these.
_ABBREVIATION_END = re.compile(
    r"""(?:^|[\s(\[])(?:
        (?i:approx|ca|cf|vs|viz|incl|excl|esp|resp|bzw|ggf|vgl|inkl|evtl|sog|zzgl|e\.g|i\.e|z\.\ ?B|d\.\ ?h|u\.\ ?a)
        | Prof|Dr|Mrs?|Ms|Mme|Mlle|Sra?|Hr|Dept|St|Mio|Mrd|Avda|Av|tbsp|tsp
        | (?i:am|im|vom|zum|zur|beim|der|die|das|dem|den|des|ab|bis|seit|(?:ihr|[ms]?ein|unser|jed)(?:e[mnrs]?)?)
          \ \d{1,3}
    )\.$""",
    re.VERBOSE,
)
# Before a number, these are abbreviations, as is a word that is short and capitalized or has no vowel.
_REFERENCE_END = re.compile(
    r"(?i)\b(eqs?|eqn|figs?|tab|nos?|nr|vol|ch|chap|sect?|art|para|pp|ref|rev|ver|ext|tel|max|min|est|avg|abs|abb|kap"
    r"|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec|\w*str|(?-i:[A-Z][a-z]{1,2}|[b-df-hj-np-tv-z]{3,4}))\.$"
)
_ORDINAL_END = re.compile(r"\b\d{1,2}\.$")
_ORDINAL_NOUN = re.compile(
    r"(Januar|Februar|März|April|Mai|Ju[nl]i|August|September|Oktober|November|Dezember|Jahrhunderts?|Auflage|Stock)\b"
)
_ENUMERATOR = re.compile(r"(\d{1,3}\.)+")
_INITIAL = re.compile(r"[^\W\d]\.")
_SUFFIX_CHARS = 24  # longer than any match of the patterns above


def has_sentence_end(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-_SUFFIX_CHARS:]))


def split_sentences(paragraph: str) -> Iterator[tuple[int, str]]:
    """Yields (number of preceding newlines, text) for each sentence. Together they contain all of `paragraph`."""
    flat_text = paragraph.replace("\n", " ")
    start = len(flat_text) - len(flat_text.lstrip())
    newline_count = paragraph.count("\n", 0, start)
    previous_segment, position = "", start
    for segment in filter(None, map(str.strip, sentencex.segment("en", flat_text))):
        segment_start = max(flat_text.find(segment, position), position)
        is_inside_word = segment_start == position and previous_segment[-1:].isascii()
        if previous_segment and not is_inside_word and _is_boundary(previous_segment, segment, flat_text[start]):
            yield newline_count, flat_text[start:segment_start].strip()
            newline_count += paragraph.count("\n", start, segment_start)
            start = segment_start
        previous_segment, position = segment, segment_start + len(segment)
    if last_sentence := flat_text[start:].strip():
        yield newline_count, last_sentence


def _is_boundary(before: str, after: str, first_character: str) -> bool:
    """`first_character` starts the sentence whose last segment is `before`."""
    suffix = before[-_SUFFIX_CHARS:]
    if _ABBREVIATION_END.search(suffix) or _ENUMERATOR.fullmatch(before) or not any(map(str.isalnum, after)):
        return False
    if _INITIAL.fullmatch(before.split()[-1]) and _INITIAL.match(after):  # "z. B."
        return False
    if _ORDINAL_END.search(suffix) and _ORDINAL_NOUN.match(after):
        return False
    if after[0].isdigit() or after[0] in "([§":
        return not _REFERENCE_END.search(suffix)
    return not (after[0].islower() and first_character.isupper() and after.split()[0].islower())

"""Distinguishes an exponent from a footnote mark."""

import re

_SUFFIX = re.compile(r"st|nd|rd|th|e|er|re|ère|ème|o|º|ª|®|™|TM")
_FOOTNOTE_MARK = re.compile(r"\[.*\]|[*†‡§]+|\(?(\d{1,3}|[a-z])([,–-] ?\d{1,3})*\)?")
# A number that is not a year, a variable, a unit of length or time, or a bracketed expression.
_EXPONENT_BASE = re.compile(
    r"((?<![\d.,])(?!(1[0-9]|20)\d\d$)\d[\d.,]*(?<=\d)|(?<![^\W\d])([^\W\d]|[kcmdnµμ]m|ft|in|yd|mi|mc|sin|cos|tan)|[\w]\))$"
)
_EXPONENT_END = re.compile(r"\^[-−+]?\d*$")
_COMPOUND_EXPONENT = re.compile(r"\w ?[-−+/] ?\w")


def render_superscript(preceding_text: str, superscript: str) -> str:
    """Returns "^3" for an exponent, "" for a footnote mark, and a suffix such as "th" unchanged."""
    text, base = superscript.strip(), preceding_text[-24:]
    trailing_space = " " * superscript[-1:].isspace()
    if not text or _SUFFIX.fullmatch(text) or not base.strip():
        return superscript + " " * (not base.strip())
    if base[-1].isspace():  # a mass number, or the numerator of a fraction
        return trailing_space if text[0] == "[" else superscript
    if text.isdigit() and _EXPONENT_END.search(base):  # one exponent in several runs
        return text + trailing_space
    if _FOOTNOTE_MARK.fullmatch(text) and not (text[0].isalnum() and _EXPONENT_BASE.search(base)):
        return trailing_space
    return (f"^({text})" if _COMPOUND_EXPONENT.search(text) else f"^{text}") + trailing_space

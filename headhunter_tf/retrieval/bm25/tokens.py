"""Splits text into tokens: words, numbers, symbols and character n-grams. Case and inflection are preserved."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator

import regex

# Hangul has spaces, but attaches particles to its words.
_SYLLABIC_SCRIPTS = r"\p{Han}\p{Hangul}"
_UNSEGMENTED_SCRIPTS = _SYLLABIC_SCRIPTS + r"\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSEGMENTED_SCRIPTS}]]"
_NOT_AFTER_WORD = rf"(?<!{_LETTER}|[\d.)%-])"
_PART = rf"{_LETTER}++|\d++(?:[.,']\d++)*+|{_NOT_AFTER_WORD}\.\d++"
_TOKEN = regex.compile(
    rf"""
    (?P<unsegmented>[[{_UNSEGMENTED_SCRIPTS}]&&[\p{{L}}\p{{M}}\p{{Nl}}]]++)
    | (?<={_LETTER}|\d)'(?i:s|t|d|m|ll|re|ve)(?!{_LETTER})                       # a clitic, which has no token
    | (?P<initialism>{_LETTER}(?:\.{_LETTER}(?!{_LETTER}|\d))++)                 # U.S.A.
    | (?P<prefix>{_NOT_AFTER_WORD}(?:-(?=\.?\d)|\.(?={_LETTER})))?               # -5, .NET
      (?P<part>{_PART})(?:(?P<connector>\^-?|[-_&]|(?<=\d)[/:](?=\d)|)(?P<part>{_PART}))*+
      (?P<suffix>(?<={_LETTER})(?:\+\+|[+\#](?!{_LETTER}|\d)|(?<=(?<!{_LETTER})(?:[A-Z]|AB))[-*](?![\w*-])))?  # C#, O-
    | (?P<symbol>!==?|->|::|(?<!:)//|[+*=<>&|^~\#@]++|[\p{{Sc}}\p{{Sm}}\p{{So}}%§])
    """,
    regex.VERBOSE | regex.VERSION1,
)
# A grapheme that can be a whole word: an ideograph, a Hangul block, or a consonant with its vowel sign.
_is_syllable = regex.compile(rf"[{_SYLLABIC_SCRIPTS}]|.\p{{M}}").match
_WORD = regex.compile(rf"{_LETTER}{{2,}}", regex.VERSION1)
_SCIENTIFIC_NOTATION = re.compile(r"-?[\d.,]+[eE]-\d+")
_GRAPHEME = regex.compile(r"\X")

# Applied before NFKC, which would turn 10³ into 103, 1½ into 11/2 and Acme™ into AcmeTM.
_REPLACEMENTS = [
    (regex.compile(pattern, regex.VERSION1), replacement)
    for pattern, replacement in [
        (r"(?<=\p{L})\u200b(?=\p{L})", "-"),  # A zero-width space can be between words or inside one.
        (r"\u00ad\s*|\p{Default_Ignorable_Code_Point}", ""),
        (r"[[\p{scx=Arabic}\p{scx=Hebrew}]&&[\p{Mn}\u0640]--[\u0300-\u036f]]", ""),  # Optional vowel points; tatweel.
        (r"⁻?[⁰¹²³⁴-⁹]+", r"^\g<0>"),
        (r"[¼-¾⅐-⅞]", r" \g<0>"),
        (r"[™℠®]", " "),
        (r"[^\P{Nd}0-9]", lambda match: str(unicodedata.digit(match[0], 0))),
    ]
]
_CHARACTER_VARIANTS = str.maketrans("‐‒–−’ʼ´⁄٫٬İёЁ", "----'''/.,IеЕ")

_POINT_DECIMAL = re.compile(r"([1-9]\d{0,2}(?:[,']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d*)(?:\.(\d+))?")
_COMMA_DECIMAL = re.compile(r"([1-9]\d{0,2}(?:[.']\d{3})+|\d+)(?:,(\d+))?")
_SPACED_NUMBER = re.compile(r"[1-9](?<![\d.,].)\d{0,2}(?: \d{3}){1,5}(?:[.,]\d+)?(?!\d)")
_MIN_IDENTIFIER_DIGITS = 7
_MAX_CACHED_CHUNK_CHARS = 64


def split_tokens(text: str, uses_decimal_comma: bool) -> list[str]:
    """Returns the tokens of `text`. A compound such as KT-40 yields its parts and their concatenation."""
    if not text.isascii():
        for pattern, replacement in _REPLACEMENTS:
            text = pattern.sub(replacement, text)
        text = unicodedata.normalize("NFKC", text.translate(_CHARACTER_VARIANTS)).translate(_CHARACTER_VARIANTS)
    tokens = []
    for chunk in text.split():
        if chunk.isascii() and (chunk.isalpha() or (chunk.isdigit() and len(chunk) > 2)):
            tokens.append(chunk)
        elif len(chunk) <= _MAX_CACHED_CHUNK_CHARS:
            tokens += _split_short_chunk(chunk, uses_decimal_comma)
        else:
            tokens += _split_chunk(chunk, uses_decimal_comma)
    # "12 000" can also be two numbers, so its groups remain tokens.
    for number in _SPACED_NUMBER.findall(text):
        tokens += _normalize_number(number.replace(" ", ""), uses_decimal_comma)
    return tokens


def is_word(term: str) -> bool:
    """Returns False for a number, a symbol, a single letter and a character n-gram."""
    return bool(_WORD.fullmatch(term))


def _split_chunk(chunk: str, uses_decimal_comma: bool) -> list[str]:
    """`chunk` has no whitespace."""
    tokens: list[str] = []
    for match in _TOKEN.finditer(chunk):
        if match["part"]:
            tokens += _iter_compound_tokens(match, uses_decimal_comma)
        elif run := match["unsegmented"]:
            graphemes = _GRAPHEME.findall(run)
            bigrams = list(map("".join, itertools.pairwise(graphemes)))
            tokens += [*bigrams, *filter(_is_syllable, graphemes)] if bigrams else graphemes
        elif initialism := match["initialism"]:
            tokens.append(initialism.replace(".", ""))
        elif symbol := match["symbol"]:
            tokens.append("percent" if symbol == "%" else symbol)
    return tokens


_split_short_chunk = functools.lru_cache(2**16)(_split_chunk)


def _iter_compound_tokens(match: regex.Match[str], uses_decimal_comma: bool) -> Iterator[str]:
    parts, prefix, suffix = match.captures("part"), match["prefix"] or "", match["suffix"] or ""
    if suffix and len(match[0]) == 1 + len(suffix):  # C++ is unrelated to C, whereas Na+ is a form of Na.
        yield match[0]
        return
    forms = [_normalize_number(part, uses_decimal_comma) if part[-1].isdigit() else [part] for part in parts]
    yield from itertools.chain.from_iterable(forms)
    parts = [part_forms[0] for part_forms in forms]
    if prefix:
        yield prefix + parts[0]
    if suffix:
        yield parts[-1] + suffix
    if len(parts) == 1:
        return
    if not (all(part[-1].isdigit() for part in parts) or _SCIENTIFIC_NOTATION.fullmatch(match[0])):
        yield "".join(parts)
        return
    # Connectors distinguish 1/2 and 1-2 from 12, but are optional in a telephone or serial number.
    yield "".join(part + connector for part, connector in zip(parts, [*match.captures("connector"), ""], strict=True))
    if (digits := match[0].replace("-", "")).isdigit() and len(digits) >= _MIN_IDENTIFIER_DIGITS:
        yield digits


def _normalize_number(number: str, uses_decimal_comma: bool) -> list[str]:
    """Returns the canonical form of `number`, without grouping and with a decimal point, and then its other forms."""
    patterns = (_COMMA_DECIMAL, _POINT_DECIMAL) if uses_decimal_comma else (_POINT_DECIMAL, _COMMA_DECIMAL)
    match = patterns[0].fullmatch(number) or patterns[1].fullmatch(number)
    if not match:
        return number.split(",")
    integer, fraction = re.sub("[.,']", "", match[1]) or "0", match[2] or ""
    if len(integer) == 2:  # 09:30 equals 9:30.
        integer = integer.removeprefix("0")
    forms = [f"{integer}.{fraction.rstrip('0')}".rstrip(".")]
    if fraction.endswith("0"):  # 3.50 equals 3.5, but version 3.10 is not 3.1.
        forms.append(f"{integer}.{fraction}")
    if match.re is _COMMA_DECIMAL and not uses_decimal_comma and "." not in number:  # 3,5 can be a list.
        forms += number.split(",")
    return forms

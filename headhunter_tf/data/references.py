"""Expands options that refer to other options.

The model scores each option independently, so "both A and B" or "all of the above" would carry no information.
"""

import dataclasses
import re
from typing import NamedTuple

from headhunter_tf import limits
from headhunter_tf.data.question import Question

_OPTION_NOUN = r"(?:answers?|options?|choices?)"
_CORRECT_SUFFIX = r"(?: (?:is|are) (?:correct|true|right))?"
_QUANTIFIER_REFERENCE = re.compile(
    rf"(all|both|none|neither|any|either) (?:of (?:the )?|the |(?=above|these))(?:{_OPTION_NOUN} )?"
    rf"(above|below|these|those|others|answers|options|choices)(?: {_OPTION_NOUN})?{_CORRECT_SUFFIX}"
)
_SEPARATOR = r"(?:,? (?:and|or|nor|&) |, ?| ?& ?)"
_LETTER_REFERENCE = re.compile(
    rf"(?:(?:both|either|neither|only) )?({_OPTION_NOUN} )?(\(?[a-z]\)?(?:{_SEPARATOR}\(?[a-z]\)?)+)"
    rf"( above)?(?: only| both)?{_CORRECT_SUFFIX}"
)
# A standalone capital letter, other than "I" and a sentence-initial article "A".
_LETTER_AS_NAME = re.compile(r"(?<![\w°'’.-])(?:[B-H]|(?<=[\w,] )A|A(?! [a-z]{2})|A(?= (?:and|or) ))(?![\w'’])")
_LETTER_NAMED_TOPIC = re.compile(
    r"\b(?:vitamins?|blood (?:types?|groups?)|hepatitis|letters|vowels|consonants|musical notes|chords?)\b", re.I
)


class Reference(NamedTuple):
    conjunction: str  # "and", "or" or "nor"
    indices: list[int]  # of the options that it refers to

    def join_texts(self, question: Question) -> str:
        texts = [question.options[index].text.rstrip(".") for index in self.indices]
        if self.conjunction == "nor":
            return "neither " + " nor ".join(texts)
        return f"{', '.join(texts[:-1])} {self.conjunction} {texts[-1]}"


def resolve_option_references(question: Question) -> dict[int, Reference]:
    """Returns the options that refer to other options, by index; none if any reference is ambiguous.

    "A and B" is ambiguous if the question uses letters as names, as for vitamins, blood types or points of a figure.
    """
    literals = {index: option.text for index, option in enumerate(question.options) if not _is_reference(option.text)}
    references = {}
    for index in sorted(set(range(len(question.options))) - literals.keys()):
        text = _normalize_text(question.options[index].text)
        if match := _LETTER_REFERENCE.fullmatch(text):
            reference = _resolve_letters(match, question.prompt, literals)
        elif match := _QUANTIFIER_REFERENCE.fullmatch(text):
            reference = _resolve_quantifier(match, index, list(literals))
        if not reference or len(reference.indices) < 2:
            return {}
        references[index] = reference
    return references


def expand_option_references(question: Question) -> Question:
    """Replaces each option that refers to other options with their joined texts. Idempotent."""
    texts = {index: reference.join_texts(question) for index, reference in resolve_option_references(question).items()}
    # After a partial expansion, a second call would treat the expanded options as literals.
    if not texts or any(_is_reference(text) or len(text) > limits.MAX_OPTION_CHARS for text in texts.values()):
        return question
    options = (
        dataclasses.replace(each, text=texts.get(index, each.text)) for index, each in enumerate(question.options)
    )
    return dataclasses.replace(question, options=tuple(options))


def is_letter_reference(text: str) -> bool:
    """Returns whether `text` is only a list of option letters, such as "both A and C"."""
    return bool(_LETTER_REFERENCE.fullmatch(_normalize_text(text)))


def _is_reference(text: str) -> bool:
    return bool(_QUANTIFIER_REFERENCE.fullmatch(_normalize_text(text))) or is_letter_reference(text)


def _normalize_text(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")


def _resolve_quantifier(match: re.Match[str], option_index: int, literals: list[int]) -> Reference | None:
    """Resolves "all of the above" and its variants. `literals` has the indices of the non-reference options."""
    quantifier, scope = match.groups()
    conjunction = {"none": "nor", "neither": "nor", "any": "or", "either": "or"}.get(quantifier, "and")
    preceding = [index for index in literals if index < option_index]
    if (quantifier, scope) == ("both", "above") and len(preceding) == 2:
        return Reference(conjunction, preceding)
    if quantifier in ("both", "either") and len(literals) != 2:
        return None
    # If the options were shuffled, "all of the above" can be at any index and still means all of them.
    return Reference(conjunction, literals)


def _resolve_letters(match: re.Match[str], prompt: str, literals: dict[int, str]) -> Reference | None:
    option_noun, letters, above_suffix = match.groups()
    indices = [ord(letter) - ord("a") for letter in re.findall(r"\b[a-z]\b", letters)]
    if not set(indices) <= literals.keys() or len(set(indices)) < len(indices):
        return None
    uses_letters_as_names = any(len(text) == 1 and text.isalpha() for text in literals.values()) or any(
        _LETTER_AS_NAME.search(text) or _LETTER_NAMED_TOPIC.search(text) for text in (prompt, *literals.values())
    )
    if uses_letters_as_names and not (option_noun or above_suffix):
        return None
    conjunction = "nor" if " nor " in letters else "or" if " or " in letters else "and"
    return Reference(conjunction, indices)

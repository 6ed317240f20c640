"""Finds the phrases of a fact that can be blanked, using English function words and corpus counts, not a tagger."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headhunter_tf.data.question import Fact
from headhunter_tf.retrieval.bm25.stems import extract_stems

BLANK_MARKER = "___"

_ARTICLES = frozenset(["a", "an", "the"])
_DETERMINERS = _ARTICLES | {"all", "both", "each", "her", "his", "its", "my", "other", "our", "some", "their", "your"}
_AUXILIARIES = frozenset(["are", "can", "does", "has", "have", "is", "may", "must", "was", "were", "will"])
_FUNCTION_WORD_LIST = """
    a about above across after against all along also am among an and any are around as at be because been before
    behind being below between both but by can could did do does during each for from had has have he her him his how
    i if in inside into is it its may me might must my near no not of on onto or other our over s shall she should so
    some something such t than that the their them then there these they this those through to toward towards under
    until upon usually very was we were what when where which while who whose why will with within without would you
    your
"""
_FUNCTION_WORDS = frozenset(_FUNCTION_WORD_LIST.split())
_CONNECTIVES = frozenset(["and", "or", "but", "of", "then", "than", "if", "because", "when", "which", "who"])
_PUNCTUATION = ".,;:!?"
_MAX_FACT_WORDS = 80
_MAX_PHRASE_WORDS = 3
_MAX_SUFFIX_WORDS = 7
_MIN_VERB_COUNT, _MIN_VERB_SHARE = 2, 0.1  # A word that precedes an article this often is treated as a verb.


def extract_content_stems(text: str) -> frozenset[str]:
    return frozenset(extract_stems(text, _FUNCTION_WORDS))


@dataclass(frozen=True, slots=True)
class Blank:
    """The words of `fact` from index `start` up to but excluding `end`."""

    fact: Fact
    start: int
    end: int

    @property
    def phrase(self) -> str:
        return " ".join(self.fact.text.split()[self.start : self.end]).rstrip(_PUNCTUATION)

    @property
    def question(self) -> str:
        """The fact with `BLANK_MARKER` for the phrase, or only its prefix if the phrase is a suffix."""
        words = self.fact.text.split()
        if self.end == len(words):
            return " ".join(words[: self.start])
        punctuation = words[self.end - 1].removeprefix(words[self.end - 1].rstrip(_PUNCTUATION))
        return " ".join([*words[: self.start], BLANK_MARKER + punctuation, *words[self.end :]])

    @property
    def context_key(self) -> tuple[str, str, bool]:
        """The previous word, the next, and whether the phrase is a clause. Equal keys suggest substitutable phrases."""
        words = ["", *self.fact.text.lower().split(), ""]
        is_clause = not _AUXILIARIES.isdisjoint(words[self.start + 1 : self.end + 1])
        return words[self.start], words[self.end + 1], is_clause


def find_delimiters(facts: Iterable[Fact]) -> frozenset[str]:
    """Returns the words that delimit phrases: function words and the probable verbs of `facts`."""
    counts, before_article = collections.Counter[str](), collections.Counter[str]()
    for fact in facts:
        words = fact.text.lower().split()
        counts.update(words)
        before_article.update(word for word, next_word in itertools.pairwise(words) if next_word in _ARTICLES)
    verbs = {word for word in counts if before_article[word] >= max(_MIN_VERB_COUNT, _MIN_VERB_SHARE * counts[word])}
    return _FUNCTION_WORDS | verbs


def find_blanks(fact: Fact, delimiters: frozenset[str]) -> Iterator[Blank]:
    """Yields each short phrase between `delimiters`, and each short suffix of `fact` that follows a delimiter."""
    words = fact.text.lower().split()
    if len(words) > _MAX_FACT_WORDS:
        return
    stripped = [word.rstrip(_PUNCTUATION) for word in words]
    for start, word in enumerate(stripped):
        # A determiner stays with its noun; otherwise "an ___" would leak the answer's first letter.
        if (start and (words[start - 1] not in delimiters or words[start - 1] in _DETERMINERS)) or word in _CONNECTIVES:
            continue
        head = end = start + (word in _DETERMINERS)
        punctuated = False
        while not punctuated and end < min(len(words), head + _MAX_PHRASE_WORDS) and stripped[end] not in delimiters:
            punctuated, end = words[end] != stripped[end], end + 1
        if head < end < len(words) and stripped[end] != "of" and (stripped[end] in delimiters or punctuated):
            yield Blank(fact, start, end)
        if start and len(words) - start <= _MAX_SUFFIX_WORDS and stripped[-1] not in _FUNCTION_WORDS:
            yield Blank(fact, start, len(words))

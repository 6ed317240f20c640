"""Converts text to search terms. Both BM25 indexes use these analyzers, so they match the same facts."""

import functools
import re
import unicodedata
from typing import Literal

import msgspec
import regex
import tantivy

from headhunter_tf.config.common import DEFAULT_LANGUAGE, NO_LANGUAGE
from headhunter_tf.retrieval.bm25 import stems
from headhunter_tf.retrieval.bm25.tokens import split_tokens

TextRole = Literal["fact", "phrase", "question"]
"""Selects the stop words. A fact keeps all of them, so that an option such as "no" can still match."""

_MAX_TOKEN_BYTES = 100
_V1_STOP_WORDS = {"fact": frozenset[str](), "phrase": stems.PHRASE_STOP_WORDS, "question": stems.QUESTION_STOP_WORDS}
# Clitics have no tokens, so "s" and "t" are names, as in "T cell".
_ENGLISH_STOP_WORDS = {role: words - {"s", "t"} for role, words in _V1_STOP_WORDS.items()}
_STOP_SYMBOLS = frozenset("&|*")
_LANGUAGES_WITHOUT_STOP_WORDS = ("arabic", "greek", "romanian", "tamil", "turkish", NO_LANGUAGE)
_DECIMAL_POINT_LANGUAGES = ("arabic", "english", "tamil", NO_LANGUAGE)

# A letter used as a name, as in "vitamin A" or "World War I", rather than as an article or a pronoun.
_LETTER_NAME = regex.compile(
    r"""
    (?<![\w'’.-])(?:
        (?<=[\w,][ ])[A-HJ-Z]
        | [A-Z](?=[,.;:?!)"”]|\s*$|[ ](?:and|or|is|are|has)\b)
        | (?<=\b(?i:vitamins?|hepatitis|influenza|appendix|blood[ ](?:type|group))[ ])a
        | (?<=\b(?i:type|class|phase|stage|grade|level|group|part|chapter|war)[ ])I
        | (?=I)(?<=\b[A-Z]\w+[ ])(?<!\b(?i:\L<stop_words>)[ ])I
    )(?![\w'’+\#*-]|\.\w)
    """,
    regex.VERBOSE,
    stop_words=stems.QUESTION_STOP_WORDS,
)
# Excludes most texts at a fraction of the cost of _LETTER_NAME.
_may_have_letter_name = re.compile(r"[A-Za]\b(?:(?<!a)|(?<=(?i:min|ins|tis|nza|dix|ype|oup) a))").search
_has_only_words = re.compile(r"[A-Za-z ]*+\.?").fullmatch


class Analyzer(msgspec.Struct, frozen=True):
    """Stored with an index, whose queries must be analyzed like its facts."""

    language: str = DEFAULT_LANGUAGE
    version: Literal[1, 2] = 2
    """Version 1 is `stems.extract_stems`. Add a version whenever the same text would produce different terms."""

    def extract_terms(self, text: str, role: TextRole = "fact") -> list[str]:
        if self.version == 1:
            return stems.extract_stems(text, _V1_STOP_WORDS[role])
        tokens = self.tokenize(text).split()
        if role != "fact":
            # Capitals distinguish the acronyms IT and WHO, unless they are for emphasis.
            has_acronyms = not text.isupper()
            tokens = [
                token
                for token in tokens
                if (has_acronyms and token.isupper() and len(token) > 1 and token != "NOT")
                or not _is_stop_word(token, self.language, role)
            ]
        return list(filter(None, get_term_pipeline(self.language).analyze(" ".join(tokens))))

    def tokenize(self, text: str) -> str:
        """Returns the input of `get_term_pipeline`. A letter name that is a stop word gets an extra token, as `A_`."""
        letters = _LETTER_NAME.findall(text) if _may_have_letter_name(text) else None
        if not letters and _has_only_words(text):
            return text.removesuffix(".")
        names = [f"{letter}_" for letter in letters or () if _is_stop_word(letter, self.language, "question")]
        return " ".join(split_tokens(text, self.language not in _DECIMAL_POINT_LANGUAGES) + names)


def normalize_text(text: str) -> str:
    """Collapses whitespace and applies NFC."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


@functools.cache
def get_term_pipeline(language: str) -> tantivy.TextAnalyzer:
    """Lower-cases and stems whitespace-separated tokens, and strips their accents."""
    filters = [tantivy.Filter.ascii_fold()]
    if language != NO_LANGUAGE:
        # Accents are part of the suffixes of other languages, but not of English ones.
        filters.insert(1 if language == "english" else 0, tantivy.Filter.stemmer(language))
    return _create_pipeline(tantivy.Filter.remove_long(_MAX_TOKEN_BYTES), *filters)


def _is_stop_word(token: str, language: str, role: TextRole) -> bool:
    if token in _STOP_SYMBOLS:
        return True
    if language == "english":
        return token.lower() in _ENGLISH_STOP_WORDS[role]
    return language not in _LANGUAGES_WITHOUT_STOP_WORDS and not _get_stop_word_pipeline(language).analyze(token)


@functools.cache
def _get_stop_word_pipeline(language: str) -> tantivy.TextAnalyzer:
    return _create_pipeline(tantivy.Filter.stopword(language))


def _create_pipeline(*filters: tantivy.Filter) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).filter(tantivy.Filter.lowercase())
    return functools.reduce(tantivy.TextAnalyzerBuilder.filter, filters, builder).build()

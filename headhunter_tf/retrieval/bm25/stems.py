"""The stems of analyzer version 1. Stored indexes and trained weights depend on them, so they must never change."""

import functools
import unicodedata

import tantivy

_MAX_TOKEN_BYTES = 100

PHRASE_STOP_WORDS = frozenset(
    "a an and are as at be but by for from if in into is it its no not of on or s such t that the "  # noqa: SIM905
    "their then there these they this to was were will with he her him his she them you your".split()
)
# Interrogatives and auxiliaries are rare in facts, so BM25 would give them a high IDF.
QUESTION_STOP_WORDS = PHRASE_STOP_WORDS.union(
    "what when where which who whom whose why how am been being can could did do does doing had has "  # noqa: SIM905
    "have having may might must shall should would i me my our we likely probably so very".split()
)


def extract_stems(text: str, stop_words: frozenset[str] = frozenset()) -> list[str]:
    """Splits on non-alphanumeric characters, lower-cases, strips accents, removes `stop_words` and stems as English."""
    # The tokenizer would split at a combining accent.
    return _get_pipeline(stop_words).analyze(unicodedata.normalize("NFC", text))


@functools.cache
def _get_pipeline(stop_words: frozenset[str]) -> tantivy.TextAnalyzer:
    return (
        tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        .filter(tantivy.Filter.remove_long(_MAX_TOKEN_BYTES))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.custom_stopword(list(stop_words)))
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )

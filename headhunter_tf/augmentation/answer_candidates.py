"""Extracts candidate answers from passages: named entities and noun phrases."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from headhunter_tf.data.passages import Span
from headhunter_tf.errors import HeadhunterError

_QUESTION_WORD_BY_ENTITY_TYPE = {
    "PERSON": "Who",
    **dict.fromkeys(("GPE", "LOC", "FAC"), "Where"),
    **dict.fromkeys(("DATE", "TIME"), "When"),
    "CARDINAL": "How many",
    **dict.fromkeys(("MONEY", "QUANTITY", "PERCENT"), "How much"),
    **dict.fromkeys(("NORP", "ORDINAL"), "Which"),
}
# The pattern runs on one code for each token: a noun phrase is any adjectives and nouns that end in a noun.
_POS_CODES = {"ADJ": "a", "NOUN": "n", "PROPN": "n"}
_NOUN_PHRASE_PATTERN = re.compile("[an]*n")
_MAX_ANSWER_TOKENS = 8


class AnswerCandidate(NamedTuple):
    answer: Span
    left_context: str  # Both contexts end at the sentence boundary.
    right_context: str
    question_word: str
    is_entity: bool


class AnswerExtractor:
    def __init__(self, spacy_model: str) -> None:
        try:
            import spacy
        except ImportError as error:
            hint = f'Run: pip install ".[augment]" && python -m spacy download {spacy_model}'
            raise HeadhunterError("extracting answers from passages requires the augment extra", hint=hint) from error
        try:
            self._pipeline = spacy.load(spacy_model, exclude=["parser", "lemmatizer", "senter"])
        except OSError as error:
            hint = f"Run: python -m spacy download {spacy_model}"
            raise HeadhunterError(f"the spaCy model {spacy_model} is not installed", hint=hint) from error
        self._pipeline.add_pipe("sentencizer", "sentence_starts", first=True)

    def extract_candidates(self, passages: Iterable[str]) -> Iterator[list[AnswerCandidate]]:
        """Yields the non-overlapping candidates of each of `passages`, in text order."""
        for document in self._pipeline.pipe(passages, batch_size=32):
            yield [candidate for sentence in document.sents for candidate in _extract_from_sentence(sentence)]


def _extract_from_sentence(sentence: Any) -> Iterator[AnswerCandidate]:
    text, offset = sentence.text, sentence.start_char
    codes = "".join("." if token.ent_type_ else _POS_CODES.get(token.pos_, ".") for token in sentence)
    noun_phrases = [sentence[match.start() : match.end()] for match in _NOUN_PHRASE_PATTERN.finditer(codes)]
    for span in sorted([*sentence.ents, *noun_phrases], key=lambda span: span.start):
        left, right = text[: span.start_char - offset], text[span.end_char - offset :]
        splits_hyphenated_word = left.endswith("-") or right.startswith("-")
        if not splits_hyphenated_word and len(span) <= _MAX_ANSWER_TOKENS and any(map(str.isalnum, span.text)):
            question_word = _QUESTION_WORD_BY_ENTITY_TYPE.get(span.label_, "What")
            yield AnswerCandidate(Span(span.text, span.start_char), left, right, question_word, bool(span.label_))

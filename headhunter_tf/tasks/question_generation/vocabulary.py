"""The question generator's word vocabulary and input features. Does not import TensorFlow."""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from headhunter_tf.data.passages import Span

START_ID, END_ID, UNKNOWN_ID = range(3)
MAX_QUESTION_WORDS = 30
CONTEXT_WORDS = 20  # On each side of the answer.
ANSWER_POSITION = CONTEXT_WORDS  # The position id of every answer word. Context words count down and up from it.
POSITION_COUNT = 2 * CONTEXT_WORDS + 1
SHAPE_COUNT = 3  # Other, capitalised, numeric.

_WORD_PATTERN = re.compile(r"\d+(?:[.,]\d+)+|['’]s\b|\w+(?:-\w+)*|\S")
_EXTRA_SPACE_PATTERN = re.compile(r" (?=[,.;:?%)]|['’]s\b)|(?<=[($]) ")
_CONTEXT_CHARS = 40 * CONTEXT_WORDS
_MAX_ANSWER_WORDS = 20
_MAX_OUTPUT_WORDS = 2_000
_MAX_WORDS = 20_000


class Source(NamedTuple):
    """The encoder's input: an answer and its context."""

    words: list[str]
    positions: list[int]

    @classmethod
    def from_answer(cls, answer: Span, passage: str) -> "Source":
        before = _WORD_PATTERN.findall(passage[max(0, answer.start - _CONTEXT_CHARS) : answer.start])[-CONTEXT_WORDS:]
        inside = _WORD_PATTERN.findall(answer.text)[:_MAX_ANSWER_WORDS]
        after = _WORD_PATTERN.findall(passage[answer.end : answer.end + _CONTEXT_CHARS])[:CONTEXT_WORDS]
        offsets = [*range(-len(before), 0), *[0] * len(inside), *range(1, len(after) + 1)]
        return cls([*before, *inside, *after], [ANSWER_POSITION + offset for offset in offsets])


class GeneratorVocabulary:
    """Maps lowercase words to ids. The first `output_size` can be generated; the others can only be copied.

    An out-of-vocabulary source word has the id `len(words)` plus its first index in the source, so it can be copied.
    """

    def __init__(self, sources: Iterable[Source], questions: Iterable[str]) -> None:
        question_words = _rank_words(word for question in questions for word in _WORD_PATTERN.findall(question))
        output_words = ["<start>", "<end>", "<unknown>", *question_words[:_MAX_OUTPUT_WORDS]]
        source_words = _rank_words(word for source in sources for word in source.words)
        self.words = list(dict.fromkeys(output_words + source_words))[:_MAX_WORDS]
        self.output_size = len(output_words)
        self._ids = {word: index for index, word in enumerate(self.words)}

    def encode_batch(self, sources: Sequence[Source], questions: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Returns `word_ids`, `positions`, `shape_ids` `[B, S]`, and with `questions` `targets` `[B, Q]`; -1 pads."""
        features = {
            "word_ids": [self._encode_words(source.words, source) for source in sources],
            "positions": [source.positions for source in sources],
            "shape_ids": [[word[0].isupper() + 2 * word[0].isdigit() for word in source.words] for source in sources],
        }
        if questions:
            features["targets"] = [self._encode_target(*pair) for pair in zip(questions, sources, strict=True)]
        columns = {name: list(itertools.zip_longest(*rows, fillvalue=-1)) for name, rows in features.items()}
        return {name: np.array(values, np.int32).T for name, values in columns.items()}

    def decode_question(self, ids: list[int], source: Source) -> str:
        """Returns the question, with names cased as in `source`, or "" if `ids` has no `END_ID`."""
        if END_ID not in ids:
            return ""
        cased_words = dict(zip(self._encode_words(source.words, source), source.words, strict=True))
        # The most frequent words stay lowercase: the source may capitalise them only at the start of a sentence.
        cased_words.update(enumerate(self.words[: self.output_size // 20]))
        words = [cased_words.get(word_id) or self.words[word_id] for word_id in ids[: ids.index(END_ID)]]
        text = _EXTRA_SPACE_PATTERN.sub("", " ".join(words)).rstrip("?. ")
        return text and f"{text[0].upper()}{text[1:]}?"

    def _encode_words(self, words: Sequence[str], source: Source) -> list[int]:
        copy_ids = {word.lower(): len(self.words) + index for index, word in reversed(list(enumerate(source.words)))}
        return [self._ids.get(word, copy_ids.get(word, UNKNOWN_ID)) for word in map(str.lower, words)]

    def _encode_target(self, question: str, source: Source) -> list[int]:
        source_ids = set(self._encode_words(source.words, source))
        ids = self._encode_words(_WORD_PATTERN.findall(question)[: MAX_QUESTION_WORDS - 1], source)
        return [index if index < self.output_size or index in source_ids else UNKNOWN_ID for index in ids] + [END_ID]


def _rank_words(words: Iterable[str]) -> list[str]:
    """Returns the lowercase words that occur more than once, by descending frequency."""
    return [word for word, count in collections.Counter(map(str.lower, words)).most_common() if count > 1]

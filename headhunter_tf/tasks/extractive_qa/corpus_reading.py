"""Answers open questions from a corpus: retrieves passages, reads them by rank, and keeps the best span."""

import dataclasses
from collections.abc import Callable, Sequence

from headhunter_tf.data.passages import PassageQuestion, Span, remove_passage
from headhunter_tf.data.question import Fact, Question
from headhunter_tf.retrieval.corpus_retriever import CorpusRetriever
from headhunter_tf.retrieval.passage_search import search_passages
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer

MAX_PASSAGES = 4
DECISIVE_CONFIDENCE = 0.6
"""No further passage is read once a span has this confidence."""
SUPPORT_THRESHOLD = 0.25

ReadFunction = Callable[[list[PassageQuestion]], list[PassageAnswer]]
"""Answers each question from its own passage."""


def answer_from_corpus(
    questions: Sequence[PassageQuestion], retriever: CorpusRetriever, passage_count: int, read_passages: ReadFunction
) -> list[PassageAnswer]:
    """Reads each question's own passage, if it has one, and up to `passage_count` retrieved passages."""
    queries = [Question(question.text, (), context=question.passage) for question in questions]
    candidates = [
        [Fact(question.passage)] * bool(question.passage.strip()) + [hit.fact for hit in hits]
        for question, hits in zip(questions, search_passages(queries, retriever, passage_count), strict=True)
    ]
    answers = [PassageAnswer(remove_passage(each), Span("", 0), 0.0, abstained=True) for each in questions]
    for rank in range(max(map(len, candidates), default=0)):
        indices = [
            index
            for index, answer in enumerate(answers)
            if rank < len(candidates[index]) and answer.confidence < DECISIVE_CONFIDENCE
        ]
        if not indices:
            break
        inputs = [
            dataclasses.replace(questions[index], passage=_join_lines(candidates[index][rank])) for index in indices
        ]
        for index, answer in zip(indices, read_passages(inputs), strict=True):
            confidence = apply_rank_prior(answer.confidence, rank)
            if rank == 0 or confidence > answers[index].confidence:
                answers[index] = _locate_answer(answer, candidates[index][rank], confidence)
    return answers


def apply_rank_prior(confidence: float, rank: int) -> float:
    """Converts the `confidence` of a span in its passage to that in the corpus: divides its odds by `rank` + 1.

    Unlike a retrieval score, a rank means the same for every retriever and corpus.
    """
    weight = confidence / (rank + 1)
    return weight / (weight + 1 - confidence)


def _join_lines(passage: Fact) -> str:
    """Ends a corpus passage's headings, list items and table rows with a period, since a reader ignores newlines."""
    if not passage.source:
        return passage.text
    return "\n".join(f"{line}." if line[-1:].isalnum() else line for line in passage.text.split("\n"))


def _locate_answer(answer: PassageAnswer, passage: Fact, confidence: float) -> PassageAnswer:
    """Moves `answer` from the text that `_join_lines` returned to the original `passage`."""
    original_lines = passage.text.split("\n")

    def convert_offset(offset: int) -> int:
        *previous_lines, last_line = answer.question.passage[:offset].split("\n")
        line_start = sum(len(line) + 1 for line in original_lines[: len(previous_lines)])
        return line_start + min(len(last_line), len(original_lines[len(previous_lines)]))

    start, end = convert_offset(answer.best.start), convert_offset(answer.best.end)
    supported = start < end and confidence >= SUPPORT_THRESHOLD
    return dataclasses.replace(
        answer,
        question=dataclasses.replace(remove_passage(answer.question), passage=passage.text),
        best=Span(passage.text[start:end], start),
        confidence=confidence,
        abstained=not supported,
        supported=supported,
        source=passage.source,
    )

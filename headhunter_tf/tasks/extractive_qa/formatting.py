"""Formats extractive answers for CSV, SQuAD submissions, the HTML report and the terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from headhunter_tf.reports.formatter import AnswerFormatter
from headhunter_tf.reports.page import round_for_report
from headhunter_tf.reports.tables import format_boolean_cell
from headhunter_tf.tasks.extractive_qa.answer import PassageAnswer
from headhunter_tf.tasks.extractive_qa.metrics import compute_f1, score_answers

if TYPE_CHECKING:
    from rich.console import Console

    from headhunter_tf.reports.terminal import TerminalWriter

_SPAN_CONTEXT_CHARS = 200


class ExtractiveQaFormatter(AnswerFormatter[PassageAnswer]):
    default_format = "submission"
    submission_file_name = "test_predictions.json"
    csv_columns = (
        *("id", "question", "prediction", "confidence", "best", "start", "answer", "f1"),
        *("truncated", "supported", "evidence", "evidence_source"),
    )

    def format_csv_row(self, answer: PassageAnswer) -> dict[str, str]:
        question = answer.question
        row = {"id": question.id, "question": question.text, "prediction": answer.text}
        row |= {"confidence": f"{answer.confidence:.4f}", "best": answer.best.text, "start": str(answer.best.start)}
        row |= {"supported": format_boolean_cell(answer.supported), "truncated": format_boolean_cell(answer.truncated)}
        if answer.text and (evidence := answer.evidence):
            row |= {"evidence": evidence.sentence, "evidence_source": evidence.source}
        if question.answers is not None:
            row["answer"] = question.answers[0].text if question.answers else ""
            row["f1"] = f"{compute_f1(question, answer.text):.4f}"
        return row

    def write_submission(self, answers: Iterable[PassageAnswer], stream: TextIO) -> None:
        stream.write(json.dumps({answer.question.id: answer.text for answer in answers}) + "\n")

    def build_report_data(self, answers: Sequence[PassageAnswer]) -> dict[str, Any]:
        # Several questions share a passage, so each passage is stored once and referenced by index.
        passages: dict[str, int] = {}
        questions = [_build_question_data(answer, passages) for answer in answers]
        return {"view": "passage", "metrics": score_answers(answers), "questions": questions, "passages": [*passages]}

    def print_answer(self, answer: PassageAnswer, console: "Console | None" = None) -> None:
        from headhunter_tf.reports.terminal import TerminalWriter

        terminal = TerminalWriter(console)
        terminal.print_line((terminal.escape_text(answer.question.text), "bold"), "\n")
        if not answer.provenance.corpus:
            _print_span_in_passage(answer, terminal)
        elif not answer.supported:
            terminal.print_line(("The answer was not found in the corpus.", "bold yellow"), "\n")
        if answer.provenance.corpus and (answer.supported or answer.text) and (evidence := answer.evidence):
            terminal.print_evidence(evidence.text, evidence.source, evidence.start, evidence.end)
            terminal.print_line()
        if answer.truncated:
            terminal.print_truncation("the question")
        if not answer.abstained:
            terminal.print_line("Answer: ", _format_span(answer, terminal), f" ({answer.confidence:.1%})")
        elif answer.best.text:
            terminal.print_abstention("span", _format_span(answer, terminal), answer.confidence)


def _format_span(answer: PassageAnswer, terminal: "TerminalWriter") -> tuple[str, str]:
    return terminal.escape_text(answer.best.text), "bold yellow" if answer.abstained else "bold green"


def _print_span_in_passage(answer: PassageAnswer, terminal: "TerminalWriter") -> None:
    passage, best = answer.question.passage, answer.best
    start, end = max(best.start - _SPAN_CONTEXT_CHARS, 0), best.end + _SPAN_CONTEXT_CHARS
    # The brackets are added before escaping, which would otherwise strip the spaces around the span.
    prefix = terminal.escape_text(f"{'...' if start else ''}{passage[start : best.start]}[")
    suffix = terminal.escape_text(f"]{passage[best.end : end]}{'...' if end < len(passage) else ''}")
    terminal.print_line((prefix, "dim"), _format_span(answer, terminal), (suffix, "dim"), "\n")


def _build_question_data(answer: PassageAnswer, passage_indices: dict[str, int]) -> dict[str, Any]:
    """Returns the report's record of `answer`, and adds its passage to `passage_indices` if it is new."""
    question, labels = answer.question, answer.question.answers
    f1 = None if labels is None else compute_f1(question, answer.text)
    return {
        "id": question.id,
        "text": question.text,
        "passageIndex": passage_indices.setdefault(question.passage, len(passage_indices)),
        "span": [answer.best.start, answer.best.end],
        "labels": None if labels is None else list(dict.fromkeys(label.text for label in labels)),
        "f1": round_for_report(f1),
        "correct": None if f1 is None else f1 == 1,
        "confidence": round_for_report(answer.confidence),
        "abstained": answer.abstained,
        "truncated": answer.truncated,
        "supported": answer.supported if answer.provenance.corpus else None,
        "source": answer.source,
    }
